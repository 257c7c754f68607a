"""What an MCP server answers, as text for the model and files for the thread."""

import base64
import json
import mimetypes
from typing import TYPE_CHECKING, Any

from agent import prompts

if TYPE_CHECKING:
    from mcp.types import CallToolResult

Files = list[tuple[str, bytes]]  # each one's suffix and bytes


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers are asked to give a structured result as text too, and some wrap a plain one as {"result": …}."""
    values = [*map(_parsed, texts), *texts, texts, list(map(_parsed, texts))]
    return bool(texts) and any(structured in (value, {"result": value}) for value in values)


def read(answer: "CallToolResult", opener: str | None) -> tuple[str, Files]:
    """`opener` is the tool that opens this server's links, if it has one."""
    texts: list[str] = []
    files: Files = []
    for part in answer.content:
        held: Any = getattr(part, "resource", part)
        if part.type == "resource_link":
            texts.append(f"[{held.title or held.name}]({held.uri}) {held.description or ''}".rstrip())
        elif hasattr(held, "text"):
            texts.append(f"{held.uri}:\n{held.text}" if part.type == "resource" else held.text)
        else:
            data = base64.b64decode(held.blob if part.type == "resource" else held.data)
            files.append((mimetypes.guess_extension(held.mime_type or "") or ".bin", data))
    if answer.structured_content is not None and not _repeats(answer.structured_content, texts):
        texts.append(json.dumps(answer.structured_content, ensure_ascii=False))
    text = prompts.material("\n".join(texts)) if texts else "The call gave no text."
    if opener and any(part.type == "resource_link" for part in answer.content):
        text += f"\nTo open a link, call {opener} with its address as uri."
    return f"Error:\n{text}" if answer.is_error else text, files
