"""The step to format 5, for what SQL alone cannot convert.

It names no type of today's, so that it does the same in every later release.
"""

import hashlib
import json
import re
import unicodedata

from agent.db.database import Transaction
from agent.db.migrate import unless_damaged
from agent.db.sqlite_words import respell

_BINARY = re.compile(
    r"\.(pdf|doc[xm]?|xls[xmb]?|ppt[xm]?|od[tsp]|epub|png|jpe?g|gif|webp|heic|avif|bmp|tiff?)$", re.IGNORECASE
)

# The word index once kept the vowel points of Hebrew and Arabic, the hamza on a letter, and the stretching stroke.
# It also kept ı apart from i, and ł from l.
_POINTS = (
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    r"\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed"
)
_MISSPELLED = rf"[{_POINTS}\u0622-\u0626\u06c0\u06c2\u06d3ıł]"
RESPELL_ON_POSTGRES = (
    "UPDATE passage_terms SET terms = translate("
    f"normalize(regexp_replace(normalize(terms, NFD), '[{_POINTS}]', '', 'g'), NFC), 'ıł', 'il'"
    f") WHERE terms ~ '{_MISSPELLED}'"
)


def _respelled(terms: str) -> str:
    if not re.search(_MISSPELLED, terms):
        return terms
    bare = unicodedata.normalize("NFC", re.sub(f"[{_POINTS}]", "", unicodedata.normalize("NFD", terms)))
    return bare.replace("ı", "i").replace("ł", "l")


async def respell_on_sqlite(tx: Transaction) -> None:
    await respell(tx, _respelled)


async def _fill_titles_and_purges(tx: Transaction) -> None:
    """An alert's title was cut from its words for the model, and a purged path was a part of an id."""
    ours = "message_id LIKE 'purged:%' OR message_id LIKE 'follow-up:alert:%'"
    for row in await tx.rows(f"SELECT thread, number, message_id, text FROM messages WHERE {ours}"):
        if row["message_id"].startswith("purged:"):
            cause, _, path = row["message_id"].partition("\n")
            change = "message_id = ?, purges = ?"
            values = [f"{cause}\n{hashlib.sha256(path.encode()).hexdigest()[:16]}", path]
        else:
            change, values = "title = ?", [row["text"].partition(" (This is watch")[0]]
        await tx.rows(
            f"UPDATE messages SET {change} WHERE thread = ? AND number = ?", *values, row["thread"], row["number"]
        )


async def _rename(tx: Transaction, thread: str, old: str, new: str) -> None:
    for table in ("versions", "unindexed"):
        await tx.rows(f"UPDATE {table} SET path = ? WHERE thread = ? AND path = ?", new, thread, old)
    await tx.rows(
        "UPDATE passages SET source = ? WHERE thread = ? AND source = ?", f"file:{new}", thread, f"file:{old}"
    )
    for row in await tx.rows("SELECT cause, inputs FROM recipes WHERE thread = ?", thread):
        with unless_damaged("A recipe", thread):
            inputs = [read | {"path": new} if read["path"] == old else read for read in json.loads(row["inputs"])]
            update = "UPDATE recipes SET inputs = ? WHERE thread = ? AND cause = ?"
            await tx.rows(update, json.dumps(inputs), thread, row["cause"])


async def _give_text_a_true_name(tx: Transaction) -> dict[str, dict[str, str]]:
    """The agent could once save text as `memo.docx`, which no program then opens. It becomes `memo.docx.txt`.

    Returns each thread's new paths, by the old ones.
    """
    renamed: dict[str, dict[str, str]] = {}
    only_text = await tx.rows(
        "SELECT thread, path FROM versions WHERE hash IS NOT NULL AND path NOT LIKE 'uploads/%' "
        "AND path NOT LIKE 'context/%' GROUP BY thread, path "
        "HAVING MAX(outside) = 0 AND COUNT(CASE WHEN form IN ('document', 'image', 'opaque') THEN 1 END) = 0"
    )
    for row in (row for row in only_text if _BINARY.search(row["path"])):
        new = row["path"] + ".txt"
        while await tx.rows("SELECT 1 FROM versions WHERE thread = ? AND path = ?", row["thread"], new):
            new += ".txt"
        await _rename(tx, row["thread"], row["path"], new)
        renamed.setdefault(row["thread"], {})[row["path"]] = new
    return renamed


async def _mark_what_is_unrepeatable(tx: Transaction) -> None:
    """The recipes that wrote a file which they had read."""
    rows = await tx.rows(
        "SELECT recipes.thread, recipes.cause, inputs, made_as FROM versions JOIN recipes "
        "ON recipes.thread = versions.thread AND recipes.cause = versions.recipe WHERE number > 1"
    )
    for row in rows:
        with unless_damaged("A recipe", row["thread"]):
            if any(read["name"] == row["made_as"] for read in json.loads(row["inputs"])):
                update = "UPDATE recipes SET is_unrepeatable = 1 WHERE thread = ? AND cause = ?"
                await tx.rows(update, row["thread"], row["cause"])


async def convert(tx: Transaction) -> None:
    from agent.db.old_windows import upgrade_windows  # which loads LangChain, as most commands need not

    await _fill_titles_and_purges(tx)
    await _mark_what_is_unrepeatable(tx)
    await upgrade_windows(tx, await _give_text_a_true_name(tx))
