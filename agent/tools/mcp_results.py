"""What an MCP server answers, as text for the model and files for the thread."""

import base64
import json
import mimetypes
from typing import TYPE_CHECKING, Any

from agent import prompts
from agent.compute.pieces import Embedded, Parts, repeats

if TYPE_CHECKING:
    from mcp.types import CallToolResult

Files = list[tuple[str, bytes]]  # each one's suffix and bytes
OURS = {"threadpad/remark": True}  # the `meta` of a text that we have added to a result


def _link(part: Any) -> str:
    return f"[{part.title or part.name}]({part.uri}) {part.description or ''}".rstrip()


def parts_of(answer: "CallToolResult") -> Parts:
    """For a file, which gets no frame and no word of ours."""
    ours = " ".join(part.text for part in answer.content if part.type == "text" and part.meta == OURS)
    parts = Parts(structured=answer.structured_content, is_an_error=answer.is_error, ours=ours)
    for part in answer.content:
        held: Any = getattr(part, "resource", part)
        if part.type == "resource_link":
            parts.links.append(_link(part))
        elif part.type != "text":
            is_text = hasattr(held, "text")
            body = held.text if is_text else held.blob if part.type == "resource" else held.data
            parts.embedded.append(Embedded(body, held.mime_type or "", is_base64=not is_text))
        elif part.meta != OURS:
            parts.texts.append(part.text)
    return parts


def read(answer: "CallToolResult", opener: str | None) -> tuple[str, Files]:
    """`opener` is the tool that opens this server's links, if it has one."""
    texts: list[str] = []
    files: Files = []
    for part in answer.content:
        held: Any = getattr(part, "resource", part)
        if part.type == "resource_link":
            texts.append(_link(part))
        elif hasattr(held, "text"):
            texts.append(f"{held.uri}:\n{held.text}" if part.type == "resource" else held.text)
        else:
            data = base64.b64decode(held.blob if part.type == "resource" else held.data)
            files.append((mimetypes.guess_extension(held.mime_type or "") or ".bin", data))
    if answer.structured_content is not None and not repeats(answer.structured_content, texts):
        texts.append(json.dumps(answer.structured_content, ensure_ascii=False))
    text = prompts.material("\n".join(texts)) if texts else "The call gave no text."
    if opener and any(part.type == "resource_link" for part in answer.content):
        text += f"\nTo open a link, call {opener} with its address as uri."
    return f"Error:\n{text}" if answer.is_error else text, files
