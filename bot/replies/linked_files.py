"""A link to one of the thread's files leads nowhere in a chat. So the file is sent, and the link becomes its name."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference, unescapeAll

from agent.store.outgoing import changes_it_lacks
from agent.store.standing import standing_of
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import paths
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.markdown import code
from bot.chat.records import Message

MOST_SENT = 10

_PARSER = MarkdownIt("commonmark").disable("inline")
_SHOWN = r"(?:\\.|[^\[\]\\\n]|\[[^\[\]\n]{0,300}\]){0,300}"
# Models leave spaces in a file's name unescaped, which Markdown does not allow. So its parser cannot find these.
_ADDRESS = r"<[^<>\n]{1,900}>|(?:[^()\n]|\([^()\n]{0,100}\)){1,900}?"
_SCHEMES = "(?:sandbox|file|attachment|computer):"
_PIECE = re.compile(
    r"\\.|(?<!`)(?P<ticks>`{1,9})(?!`)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)"
    rf"""|!?\[(?P<label>{_SHOWN})\](?:\( ?(?P<address>{_ADDRESS})(?: ["'][^\n"]{{0,200}}["'])? ?\)"""
    r"|\[(?P<reference>[^\[\]\n]{0,300})\]|(?!:))"
    rf"|(?<!\]: )<(?P<bare>{_SCHEMES}[^<>\n]{{1,900}})>"
)
_FOLDERS = r"(?:mnt/(?:data|(?:user-data/)?outputs)|work|workspace|tmp|home/\w+)/"  # where models think that files are
_A_MODELS_DISK = re.compile(rf"{_SCHEMES}/*(?:{_FOLDERS})?|/{_FOLDERS}", re.IGNORECASE)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//|#|[\w.-]+\.[a-z]{2,6}/", re.IGNORECASE)
_TEXT_ENDINGS = (".md", ".csv", ".tsv", ".txt", ".json", ".svg")


def _rewritten(text: str, instead: Callable[[str, str], str | None]) -> str:
    """`instead` is given the label and address of each link and image outside code. None leaves it as it is."""
    found: dict[str, dict[str, dict[str, str]]] = {}
    blocks = [token.map or [0, 0] for token in _PARSER.parse(text, found) if token.type in ("fence", "code_block")]
    in_code = {number for start, end in blocks for number in range(start, end)}

    def one(piece: re.Match[str]) -> str:
        if piece["label"] is None:
            return (piece["bare"] and instead("", piece["bare"])) or piece[0]
        defined = found.get("references", {}).get(normalizeReference(piece["reference"] or piece["label"]), {})
        address = unescapeAll(piece["address"] or "").strip("<> ") or defined.get("href", "")
        label = _PIECE.sub(one, piece["label"])
        return (address and instead(label, address)) or piece[0].replace(piece["label"], label, 1)

    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", text)
    return "".join(line if number in in_code else _PIECE.sub(one, line) for number, line in enumerate(lines))


def _spellings(address: str) -> list[str]:
    """The paths that it may mean, the likeliest first."""
    path = address[disk.end() :] if (disk := _A_MODELS_DISK.match(address)) else address
    spellings = (re.sub(f"^{_SCHEMES}", "", address), path, unquote(path), unquote(re.split("[#?]", path)[0]))
    return [*dict.fromkeys(filter(None, map(paths.given, spellings)))]


def _is_plainly_a_file(address: str, path: str) -> bool:
    """As `example.com` and `example.com/terms.pdf` are not."""
    is_local = bool(_A_MODELS_DISK.match(address)) or not _ELSEWHERE.match(address)
    return is_local and (paths.is_binary(path) or paths.ending(path) in _TEXT_ENDINGS)


def _by_spelling(files: Sequence[Version]) -> dict[str, Version]:
    """A bare name will do, if only one folder has it."""
    namesakes = Counter(file.name for file in files)
    return {file.name: file for file in files if namesakes[file.name] == 1} | {file.path: file for file in files}


def _in_words(meant: dict[str, Version], marks: dict[str, list[str]], label: str, address: str) -> str | None:
    if file := meant.get(address):
        path, mark = file.path, ", ".join(marks.get(file.path, ()))
    else:
        path, mark = "".join(_spellings(address)[-1:]), "not one of this thread's files"
        if not _is_plainly_a_file(address, path):
            return None
    if label.strip("`*_ ") in ("", path, path.rpartition("/")[2]):
        return code(path) + (f" ({mark})" if mark else "")
    return f"{label} ({', '.join(filter(None, [code(path), mark]))})"


async def _candidates(stores: Stores, thread: str, addresses: list[str]) -> list[Version]:
    """The thread's files. Of the shared ones, which may be very many, only those that the addresses spell out."""
    own, spelled = await stores.files.files_of(thread), {path for address in addresses for path in _spellings(address)}
    bare = {path for path in spelled if "/" not in path} - {file.name for file in own}
    wanted = {*filter(paths.is_shared, spelled), *(paths.CHANNEL + name for name in bare)}
    shared = await stores.files.all_followed(thread, wanted)
    return [*own, *(file for path, file in shared.items() if file.path == path and file.space != thread)]


async def with_linked_files(stores: Stores, asked: Message, answer: Answer) -> Answer:
    """A file that is not reread stays here, as it does for `share_file`."""
    addresses: list[str] = []
    if re.search(rf"\][(:]|<{_SCHEMES}", answer.text):
        _rewritten(answer.text, lambda label, address: addresses.append(address))
    if all(address.startswith(("http://", "https://")) for address in addresses):
        return answer
    known = _by_spelling(await _candidates(stores, asked.thread, addresses))
    meant = {address: known[path] for address in addresses for path in reversed(_spellings(address)) if path in known}
    files = [*{file.id: file for file in meant.values()}.values()]
    added = [file.id for file in files if not file.unread and file.id not in answer.uploads][:MOST_SENT]
    uploads, get = (*answer.uploads, *added), code("/get" if in_terminal(asked) else "!get")
    marks = {path: [standing.mark] for path, standing in (await standing_of(stores, files)).items()}
    for file in files:
        if changed := await changes_it_lacks(stores, file):
            lacks = f"as it was uploaded, without the changes to {', '.join(map(code, changed))}"
            marks.setdefault(file.path, []).append(lacks)
        if file.id not in uploads:
            marks.setdefault(file.path, []).append(f"not attached: {get} sends it")
    return replace(answer, text=_rewritten(answer.text, partial(_in_words, meant, marks)), uploads=uploads)
