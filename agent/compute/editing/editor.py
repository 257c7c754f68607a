"""Edits a version of a document, in a child process. What cannot be done exactly is refused, and nothing is saved."""

import re
from datetime import datetime
from functools import partial

from agent.bounds import processes
from agent.compute.editing.records import Asked, Edited
from agent.documents import convert
from agent.errors import Refused
from agent.store.content import DOCUMENT, OPAQUE, Content
from agent.store.reader import FileReader
from agent.store.transcript import zone_named
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import one_line

SECONDS = 60.0
MOST_CHARS = 100_000  # of each text that is given
_ENDINGS = (".docx", ".docm", ".dotx", ".dotm", ".pptx", ".pptm", ".potx", ".potm", ".ppsx")
# XML cannot hold the first of these, and the readers use the rest for themselves.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff\ufdd0-\ufdef]")
_INSTEAD = {
    (".doc", ".odt", ".rtf", ".pages"): "Ask for it as a .docx, which can be.",
    (".ppt", ".odp", ".key"): "Ask for it as a .pptx, which can be.",
    (".xlsx", ".xlsm"): "A workbook is changed with openpyxl, in run_python if you have that.",
    (".xls", ".xlsb", ".ods"): "Ask for it as an .xlsx, which code can change.",
    (".pdf",): "Ask for the Word file that it was made from. Code can fill in its form, and merge or split it.",
    (".html", ".htm", ".xhtml", ".ipynb"): f"Edit its markup, which an attachment has in {paths.CONTEXT}source/.",
}


def _work(data: bytes, reading: bytes, asked: Asked) -> Edited:
    from agent.compute.editing import child

    return child.edit(data, reading, asked)


def _not_editable(version: Version) -> Refused:
    ways = (way for endings, way in _INSTEAD.items() if paths.ending(version.path) in endings)
    return Refused(f"{version.path} cannot be edited in place. {next(ways, 'Write your text to a new file.')}")


def checked(asked: Asked, zone: str) -> Asked:
    """With its date, and texts that a document can hold. Raises Refused."""
    old, new, comment = (re.sub("\r\n?", "\n", text) for text in (asked.old, asked.new, asked.comment.strip()))
    if not old.strip():
        raise Refused("old_string has no text. To add words, give those that they follow, and repeat them.")
    if old == new and not comment:
        raise Refused("old_string and new_string are the same, so nothing would change.")
    if max(map(len, (old, new, comment))) > MOST_CHARS:
        raise Refused(f"One edit of a document takes at most {MOST_CHARS:,} characters. Make several.")
    if illegal := _ILLEGAL.search(new + comment):
        raise Refused(f"A document cannot hold the character U+{ord(illegal[0]):04X}. Leave it out.")
    author = one_line(_ILLEGAL.sub(" ", asked.author))[:200] or "Threadpad"
    date = datetime.now(zone_named(zone)).strftime("%Y-%m-%dT%H:%M:%SZ")  # Word writes and shows the local time so
    return asked._replace(old=old, new=new, comment=comment, author=author, date=date)


async def edited(reader: FileReader, version: Version, asked: Asked, zone: str) -> tuple[Content, tuple[str, ...]]:
    """The next version's content, and what the model should know of the change. Raises Refused."""
    if version.form == OPAQUE:
        raise Refused(f"{await reader.start(version)} So it cannot be edited.")
    if version.form != DOCUMENT or paths.ending(version.path) not in _ENDINGS:
        raise _not_editable(version)
    asked = checked(asked, zone)
    async with reader.loaded(version) as data:
        if convert.kind_of(data) != "zip":
            raise Refused(f"{version.path} is in another format than its name says. Ask for it to be saved again.")
        try:
            work = partial(_work, data, await reader.reading(version) or b"", asked)
            done = await processes.run_on(f"{version.space}/{version.path}", work, size=len(data), seconds=SECONDS)
        except Refused as refusal:
            raise Refused(f"{version.path} was not changed. {refusal}") from None
        except TimeoutError:
            raise Refused(f"{version.path} was not changed. It took over the limit of {SECONDS:g} seconds.") from None
        except processes.ChildFailed as failure:
            raise Refused(f"{version.path} was not changed. It is too large or too unusual ({failure}).") from None
    return Content(done.data, DOCUMENT, done.reading), done.remarks
