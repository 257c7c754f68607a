"""It needs Node 22 on the path, and installs the two packages from npm into a folder that it then removes."""

import argparse
import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conformance import reference
from tests.fakes.world import ROOT

PACKAGES = ("@modelcontextprotocol/conformance@0.1.16", "@modelcontextprotocol/server-everything@2026.8.31")
NODE = ("node", "--require", str(Path(__file__).with_name("loopback.cjs")))
KNOWN_TO_FAIL = (  # docs/testing.md says why
    "auth/basic-cimd",
    "auth/2025-03-26-oauth-metadata-backcompat",
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
    "auth/cross-app-access-complete-flow",
)


def faults_in(scenario, suite, folder):
    """The suite's own verdict decides. The rest says why."""
    client, results = f"{shlex.quote(sys.executable)} -m tests.conformance.client", Path(tempfile.mkdtemp(dir=folder))
    command = [*suite, "client", "--command", client, "--scenario", scenario, "--timeout", "90000", "-o", results]
    if subprocess.run(command, cwd=ROOT, capture_output=True, check=False).returncode == 0:
        return []
    checks = [check for file in results.rglob("checks.json") for check in json.loads(file.read_text())]
    failed = [f"{check['status']} {check['id']}" for check in checks if check["status"] in ("FAILURE", "WARNING")]
    said = [line for file in results.rglob("stderr.txt") for line in file.read_text().splitlines()[-1:]]
    return [*failed, *said] or ["the suite gave no reason"]


def report(name, faults):
    print(f"{'FAIL' if faults else 'ok  '}  {name}", *faults, sep="\n        ", flush=True)
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of scenarios and transports")
    only = parser.parse_args().only
    if not shutil.which("npm"):
        sys.exit("This needs Node 22 and npm on the path.")
    with tempfile.TemporaryDirectory() as folder:
        install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
        subprocess.run([*install, *PACKAGES], check=True)
        installed = Path(folder, "node_modules", "@modelcontextprotocol")
        suite, server = (
            [*NODE, str(installed / name / "dist/index.js")] for name in ("conformance", "server-everything")
        )
        listed = subprocess.run([*suite, "list", "--client"], capture_output=True, text=True, check=True).stdout
        scenarios = [name for name in re.findall(r"^  - (\S+)", listed, re.MULTILINE) if re.search(only, name)]
        passed = {name: report(name, faults_in(name, suite, folder)) for name in scenarios}
        for transport in reference.TRANSPORTS:
            if re.search(only, name := f"reference/{transport}"):
                passed[name] = report(name, asyncio.run(reference.faults_on(transport, server, os.environ)))
    for group in ("auth", "", "reference"):
        its = [ok for name, ok in passed.items() if name.rpartition("/")[0] == group]
        print(f"{group or 'other scenarios'}: {sum(its)} of {len(its)}")
    return any(not ok and name not in KNOWN_TO_FAIL for name, ok in passed.items())


sys.exit(main())
