"""Which of a thread's files a job is given."""

import asyncio
import posixpath
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from agent.compute import limits, markdown
from agent.compute.skills import scripts_named_in, skills_named_in, with_whole_skills
from agent.errors import Refused
from agent.store.content import IMAGE
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import size_label

_QUOTED = re.compile(r"""(?=["']([^"'\n]{1,240})["'])""")
# A bare 'channel' is more often the name of a column.
_SHARED_FOLDER = re.compile(r"""(?:listdir|scandir|walk|Path|join|chdir)\(\s*["'](?:\./)?channel["']""")
_MOST_PATTERNS = 20
_TEMPLATES = {".docx": (".docx", ".dotx"), ".pptx": (".pptx", ".potx")}


def as_on_a_disk(files: Mapping[str, Version]) -> dict[str, Version]:
    """An archive is both a file and the folder of its members. Where both are wanted, the members have the name."""
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    return {name: file for name, file in files.items() if name not in folders}


async def listed(stores: Stores, thread: str, names: list[str]) -> dict[str, Version]:
    """Each is a file, or else a folder."""
    if len(names) > limits.GIVEN_FILES:
        raise Refused(f"files has {len(names):,} names, and the limit is {limits.GIVEN_FILES:,}.")
    found: list[Version] = []
    for name in names:
        path = paths.folder(name)
        inside, _ = await stores.files.listing(thread, path, limit=limits.GIVEN_FILES + 1)
        if path and not inside:
            await stores.files.require(thread, path)
        exact = [file for file in inside if file.path == path and not name.endswith("/")]
        found += exact or inside
    return as_on_a_disk({file.path: file for file in await with_whole_skills(stores, thread, found)})


def _quoted(code: str) -> tuple[set[str], set[str]]:
    """All that stands in quotes, and what of that leads to shared files."""
    texts = {text.removeprefix("./") for text in _QUOTED.findall(code)}
    shared = {text for text in texts if "/" in text and paths.is_shared(text)}
    shared |= {paths.CHANNEL} if _SHARED_FOLDER.search(code) else set()
    shared |= skills_named_in(code)
    return {text.rstrip("/") for text in texts}, {text.rstrip("/") for text in shared}


def _named(code: str, quoted: set[str], files: list[Version]) -> list[Version]:
    patterns = [text for text in sorted(quoted) if re.search(r"[\w/]\*|\*[.\w]", text)][:_MOST_PATTERNS]
    exact = {file.path for file in files if file.path in quoted or ("'" in file.path and file.path in code)}
    folders = quoted - exact
    return [
        file
        for file in files
        if file.path in exact
        or not folders.isdisjoint(map(str, PurePosixPath(file.path).parents[:-1]))
        or any(fnmatchcase(file.path, pattern) for pattern in patterns)
    ]


async def _found_by(stores: Stores, thread: str, code: str) -> list[Version]:
    quoted, shared = await asyncio.to_thread(_quoted, code)
    found = await asyncio.to_thread(_named, code, quoted, await stores.files.files_of(thread))
    for top in (paths.CHANNEL, paths.TEAM_SKILLS):
        if any(f"{text}/".startswith(top) for text in shared):
            files, _ = await stores.files.listing(thread, top.rstrip("/"))
            found += await asyncio.to_thread(_named, code, shared, files)
    return await with_whole_skills(stores, thread, found)


async def named_in(stores: Stores, thread: str, code: str) -> dict[str, Version]:
    """The files whose path, folder or pattern stands in quotes in the code, or in a skill's script that it runs.

    A shared one's must begin at the top.
    """
    found = await _found_by(stores, thread, code)
    if scripts := await scripts_named_in(stores, code, found):
        found += await _found_by(stores, thread, "\n".join(scripts))
    return as_on_a_disk({file.path: file for file in found})


def require_text(version: Version, kind: str, most: int) -> None:
    if not version.is_text:
        raise Refused(f"{version.path} is not {kind}. Write what you need of it to such a file first.")
    if version.size > most:
        raise Refused(f"{version.path} is {size_label(version.size)}, and the limit for this is {size_label(most)}.")


def require_a_fitting_template(template: str, target: str) -> None:
    if not (endings := _TEMPLATES.get(paths.ending(target))):
        raise Refused("A PDF cannot take a template. Export a .docx or a .pptx with it, or the PDF without it.")
    if paths.ending(template) not in endings:
        raise Refused(f"The template of a {endings[0]} must be a {' or a '.join(endings)}, and {template} is not.")


async def of_a_document(stores: Stores, thread: str, name: str, source: Version) -> dict[str, Version]:
    """Its Markdown, and the images that it shows. One is looked for beside the Markdown, and then from the top."""
    require_text(source, "Markdown", limits.MARKDOWN_BYTES)
    given, wanted = {name: source}, await stores.reader.on_text(source, markdown.images_in, limits.SECONDS)
    if len(wanted) > limits.IMAGES:
        raise Refused(f"{source.path} shows {len(wanted):,} images, and the limit is {limits.IMAGES}.")
    for address in wanted:
        spellings = markdown.image_paths(address, posixpath.dirname(name))
        for path in spellings:
            if (image := await stores.files.followed(thread, path)) and image.exists:
                break
        else:
            if not spellings:
                raise Refused(f"The image {address} is not one of this thread's files.")
            path, image = spellings[-1], await stores.files.require(thread, spellings[-1])
        if image.form != IMAGE and paths.ending(image.path) != ".svg":
            raise Refused(f"{source.path} shows {image.path} as an image, and it is not one.")
        given[path] = image
    return given
