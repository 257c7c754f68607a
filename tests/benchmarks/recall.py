"""Evidence recall on LoCoMo (Maharana et al., CC BY-NC 4.0), and the time of a search over a large workspace.

The chats go through Slack and the real bot, which also embeds them. The questions go to the search itself.
"""

import asyncio
import contextlib
import html
import itertools
import json
import os
import re
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean, median

from agent.store.transcript import Entry, Kind
from bot import settings
from bot.server.meaning import by_meaning
from bot.store import threads
from bot.store.opening import open_stores
from tests.fakes import postgres
from tests.fakes.embeddings import FakeEmbeddings
from tests.fakes.people import Person
from tests.fakes.serving import until
from tests.fakes.world import ROOT, World

DATA = Path(os.environ.get("LOCOMO", ROOT.parent / "shared/data/locomo10.json"))
UNEMBEDDED = "SELECT 1 FROM passages WHERE id NOT IN (SELECT passage FROM vectors) LIMIT 1"


def minilm():
    """all-MiniLM-L6-v2, quantized, with mean pooling. Each text is worked out once."""
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    model = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    known = {}

    def one(text):
        if text not in known:
            ids = np.array([tokenizer.encode(text).ids])
            given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            known[text] = model.run(None, given)[0][0].mean(0).round(4).tolist()
        return known[text]

    return lambda texts: list(map(one, texts))


def _sessions(chat):
    talk = chat["conversation"]
    for number in sorted(int(name[8:]) for name in talk if re.fullmatch(r"session_\d+", name)):
        began = datetime.strptime(talk[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        yield began.timestamp(), talk[f"session_{number}"]


def _questions(chat):
    asked = [
        (qa["question"], set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))))
        for qa in chat["qa"]
        if qa["category"] != 5
    ]
    return [(question, evidence) for question, evidence in asked if evidence]


async def _post(world, chat, channel, *, apart):
    """Returns each message's label, by its thread's key and its id."""
    posted, thread, labels = {}, None, {}
    for began, session in _sessions(chat):
        thread = None if apart else thread
        for number, said in enumerate(session):
            ts, text = f"{began + number:.6f}", html.escape(said["text"], False)
            thread = Person(world.slack, said["speaker"]).writes(text, thread, channel, ts=ts)
            posted[thread.key], labels[thread.key, ts] = thread, said["dia_id"]
    for thread in posted.values():
        await (await world.alice.mentions("hello", thread)).answer()
    return labels


async def _recall(stores, chats, limit, *, apart):
    numbers, shares = {thread.key: thread.id for thread in await threads.on_platform(stores.database, "slack")}, []
    for chat, labels in chats:
        searched = [*numbers.values()] if apart else [numbers[next(iter(labels))[0]]]
        for question, evidence in _questions(chat):
            hits = await stores.finder.search_among(searched, question, limit)
            shares.append(len(evidence & {labels.get((hit.thread, hit.message_id)) for hit in hits}) / len(evidence))
    return mean(shares) * 100


async def measure(server, url, *, apart):
    """In ten hits by words; in ten, and in twenty, with vectors. `apart` makes each session a thread."""
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder, url) as world:
            world.slack.rate = 100
            await world.start(**server.env)
            chats = json.loads(DATA.read_text())
            chats = [(chat, await _post(world, chat, f"C{n}", apart=apart)) for n, chat in enumerate(chats)]
            await until(lambda: not world.sql(UNEMBEDDED), 900)
            await world.stop()
            async with open_stores(world.database) as stores:
                by_words = await _recall(stores, chats, 10, apart=apart)
                async with by_meaning(settings.parse(world.env), stores, embeds=False):
                    return by_words, *[await _recall(stores, chats, limit, apart=apart) for limit in (10, 20)]


async def speed(server, url):
    """LoCoMo's messages, over and over, in 2,000 threads of 50. The median in ms, by words and with vectors."""
    chats = json.loads(DATA.read_text())
    said = itertools.cycle([(at, said) for chat in chats for at, session in _sessions(chat) for said in session])
    questions = [question for chat in chats for question, _ in _questions(chat)][::25]

    async def timed():
        times = []
        for question in questions:
            began = time.monotonic()
            keys = await threads.in_channels(stores.database, "slack", [f"C{n}" for n in range(100)])
            assert len(keys) == 2000 and await stores.finder.search_among([*keys], question, 10)
            times.append((time.monotonic() - began) * 1000)
        return median(times)

    with tempfile.TemporaryDirectory() as folder:
        async with open_stores(url or Path(folder, "db")) as stores:
            for number in range(2000):
                async with stores.database.transaction(key := f"slack:T:C{number % 100}:{number}") as tx:
                    await threads.add(tx, threads.Thread(key, "slack", f"C{number % 100}", "", "", 0, number))
                    for n, (at, message) in enumerate(itertools.islice(said, 50)):
                        await stores.transcript.put(
                            tx, key, Entry(str(n), Kind.ASIDE, message["speaker"], message["text"], at)
                        )
            if url:
                await stores.database.write("ANALYZE")  # as the server would by itself, within a minute
            by_words = await timed()
            async with by_meaning(settings.parse(server.env), stores):

                async def is_embedded():
                    await asyncio.sleep(2)
                    return not await stores.database.rows(UNEMBEDDED)

                await until(is_embedded, 1800)
                return by_words, await timed()


@contextlib.contextmanager
def _databases():
    """Each one's name, and a function that gives a new one's address."""
    if not postgres.programs():
        print(f"Recall is measured only on SQLite. {postgres.MISSING}")
        yield {"SQLite": lambda: None}
        return
    with postgres.PostgresServer() as server:
        yield {"SQLite": lambda: None, "Postgres": server.new_database}


async def figures():
    if not DATA.exists():
        print("Recall is skipped: set LOCOMO to locomo10.json from snap-research/LoCoMo.")
        return []
    found = []
    async with FakeEmbeddings(minilm()) as server:
        with _databases() as databases:
            for name, new in databases.items():
                words, ten, twenty = await measure(server, new(), apart=False)
                found += [
                    (f"{name}: evidence in 10 hits, by words, %", words, ">=", 77),
                    (f"{name}: in 10 hits, with MiniLM, %", ten, ">=", 80),
                    (f"{name}: in 20 hits, with MiniLM, %", twenty, ">=", 85),
                ]
            words, ten, _ = await measure(server, None, apart=True)
            print(f"Each session as a thread, by words: {words:.1f}%")
            found.append(("Each session as a thread, all in one workspace, 10 hits, with MiniLM, %", ten, ">=", 78))
    return found


async def speeds():
    if not DATA.exists():
        return []
    found = []
    async with FakeEmbeddings(minilm()) as server:
        with _databases() as databases:
            for name, new in databases.items():
                for how, median_ms in zip(("by words", "with MiniLM"), await speed(server, new()), strict=True):
                    print(f"{name}, {how}: {median_ms:.0f} ms", flush=True)
                    found.append((f"{name}: a search over 100,000 messages, {how}, ms", median_ms, "<=", 300))
    return found
