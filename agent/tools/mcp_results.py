"""What an MCP server answers, as text for the model and files for the thread."""

import asyncio
import base64
import json
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import IO, TYPE_CHECKING, NamedTuple

from agent import prompts
from agent.bounds import large_files, processes
from agent.compute.parts import Link, Parts, parts, unpacked
from agent.errors import Refused

if TYPE_CHECKING:
    from mcp.types import CallToolResult

Files = list[tuple[str, bytes]]  # each one's suffix and bytes
OURS = {"threadpad/remark": True}  # the `meta` of a text that we have added to a result
_NOT_KEPT = "The call has run, and its result was not kept."


class Held(NamedTuple):
    """The JSON of a result, which has yet to be parsed."""

    file: IO[bytes]
    start: int
    size: int

    def take(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)

    def close(self) -> None:
        self.file.close()


async def _unpacked(held: Held) -> Parts:
    try:
        found = await processes.run_if_heavy(partial(unpacked, await asyncio.to_thread(held.take)), held.size)
    except (TimeoutError, processes.ChildFailed):
        raise Refused(f"The server's answer took too much time or memory to read. {_NOT_KEPT}") from None
    if found is None:
        raise Refused(f"The server's answer is not a tool's result. {_NOT_KEPT}")
    return found


@asynccontextmanager
async def opened(answer: "CallToolResult") -> AsyncIterator[Parts]:
    """With no frame and no word of ours. Only a few large ones are open at once."""
    remarks = [part for part in answer.content if part.type == "text" and part.meta == OURS]
    ours = " ".join(part.text for part in remarks)
    if isinstance(held := answer.structured_content, Held):
        with closing(held):
            async with large_files.holding(held.size):
                yield (await _unpacked(held))._replace(ours=ours)
    else:
        content = [part.model_dump(by_alias=True) for part in answer.content if part not in remarks]
        found = parts(content, None if held is None else json.dumps(held, ensure_ascii=False), answer.is_error)
        async with large_files.holding(found.size):
            yield found._replace(ours=ours)


async def read(answer: "CallToolResult", opener: str | None) -> tuple[str, Files]:
    async with opened(answer) as found:
        return await asyncio.to_thread(shown, found, opener)


def shown(found: Parts, opener: str | None) -> tuple[str, Files]:
    """`opener` is the tool that opens this server's links, if it has one."""
    texts: list[str] = []
    files: Files = []
    for item in found.items:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, Link):
            texts.append(item.markdown)
        elif item.is_base64:
            files.append((mimetypes.guess_extension(item.mime_type) or ".bin", base64.b64decode(item.body)))
        else:
            texts.append(f"{item.uri}:\n{item.body}")
    texts += filter(None, [None if found.is_a_repeat else found.structured, found.ours])
    text = prompts.material("\n".join(texts)) if texts else "The call gave no text."
    if opener and found.links:
        text += f"\nTo open a link, call {opener} with its address as uri."
    return f"Error:\n{text}" if found.is_an_error else text, files
