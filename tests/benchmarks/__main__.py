"""`make bench`. Exits with 1 if a figure misses its target."""

import argparse
import asyncio
import sys

from tests.benchmarks import compute, cost, editing, latency, many_tools, rates, rebuilding, recall, scale, throughput


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--plot", help="where to draw cost against turn")
    parts = {
        "cost": lambda: cost.figures(options.plot),
        "latency": latency.figures,
        "slack": rates.on_slack,
        "discord": rates.on_discord,
        "routines": rates.routines,
        "postgres": rates.on_postgres,
        "year": scale.a_year,
        "threads": scale.a_thousand_threads,
        "files": scale.large_files,
        "edits": scale.many_edits,
        "redlines": editing.figures,
        "compute": compute.figures,
        "rebuilding": rebuilding.figures,
        "recall": recall.figures,
        "search": recall.speeds,
        "tools": many_tools.figures,
        "throughput": throughput.figures,
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, missed = parser.parse_args(), False
    for name in options.only:
        for label, value, relation, target in await parts[name]():
            holds = value >= target if relation == ">=" else value <= target
            print(f"{'ok  ' if holds else 'MISS'} {label}: {value:.2f} (target {relation} {target})", flush=True)
            missed |= not holds
    return int(missed)


sys.exit(asyncio.run(main()))
