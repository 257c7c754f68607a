"""The web. Whole results go to a file, and the model gets enough to choose what to read."""

import codecs
import contextlib
import hashlib
import re
from dataclasses import replace
from datetime import UTC, datetime

from agent import prompts
from agent.context.offload import not_kept
from agent.documents.extract import extract, extract_article
from agent.errors import Refused
from agent.model.stamp import Changes
from agent.store import evidence
from agent.store.content import IMAGE, OPAQUE, Content
from agent.store.versions import Act
from agent.text import paths
from agent.text.lines import head, read_call, size_label
from agent.tools import fetching
from agent.tools.spec import Call, Result, cause, result, room, tool
from agent.web import search
from agent.web.fetch import Page


async def _kept(call: Call, name: str, whole: str, shown: str, saved: str) -> Result:
    """Save text from the web under a path made from `name`. A full thread still gets the part that is `shown`."""
    slug = re.sub(r"\W+", "-", name.lower()).strip("-")[:50]
    path = paths.normalize(f"{paths.WEB}{slug}-{hashlib.sha256(cause(call).encode()).hexdigest()[:6]}.md")
    turn = call.context.turn
    try:
        await call.context.stores.files.save(
            turn.thread,
            path,
            Content(whole.encode()),
            replace(turn.author, turn=None),
            cause=cause(call),
            action="saved",
            act=Act.KEPT,
        )
    except Refused as refusal:
        return result(call, f"{shown}\n[{not_kept(refusal)}]")
    return result(call, f"{shown}\n{saved} in {path}: {read_call(path)}", Changes(path=path))


@tool(
    "Searching the web for {query}",
    "Search the web. You get titles, links and excerpts; the whole results are saved to a file.",
    paged=True,
    recorded=False,
)
async def web_search(runtime: Call, query: str) -> Result:
    if not query.strip():
        raise Refused("The query is empty.")
    found = await search.search(runtime.context.config.search, query)
    if not found:
        return result(runtime, "The search found nothing. Try other words.")
    await fetching.note_found(runtime.context, query, [item.url for item in found])
    sections = [f"## {item.title}\n{item.url}\n\n{item.summary}\n\n{item.page}".rstrip() for item in found]
    whole = "\n\n".join([f"# Search: {query}\n{datetime.now(UTC):%Y-%m-%d}", *sections]) + "\n"
    shown = found[: search.RESULTS]
    evidence.current().pages += [item.url for item in shown]
    share = min(room(runtime).inline / len(shown) / 2, 90)
    rows = [f"{i.title[:120]}\n{i.url[:500]}\n{head(' '.join(i.summary.split()), share)}" for i in shown]
    text = prompts.material("\n\n".join(rows))
    return await _kept(runtime, query, whole, text, f"All {len(found)} results are saved")


def _as_declared(page: Page) -> bytes:
    """UTF-8, if a text names its encoding. Servers often claim Latin-1 by default, so that claim is ignored."""
    with contextlib.suppress(LookupError, UnicodeError):
        if page.content_type.startswith("text/") and codecs.lookup(page.charset or "latin-1").name != "iso8859-1":
            return page.data.decode(str(page.charset)).encode()
    return page.data


@tool(
    "Reading {url}",
    "Fetch a web page or PDF. You get its start; all of it is saved to a file as Markdown. "
    "An address that no person or search gave waits for approval.",
    paged=True,
    recorded=False,
    gate=fetching.gate,
)
async def fetch_url(runtime: Call, url: str) -> Result:
    page = await fetching.page(runtime.context, url)
    if page.content_type in ("text/html", "application/xhtml+xml") and not page.data.startswith(b"%PDF-"):
        content = await extract_article(page.data, page.charset, str(page.url))
    else:
        content = await extract("The page", _as_declared(page))
    if content.form in (OPAQUE, IMAGE):
        raise Refused(content.text or "The page is an image, which fetch_url does not read.")
    if not (text := content.text).strip():
        raise Refused("The page has no text; it may need JavaScript.")
    evidence.current().pages.append(str(page.url.with_user(None)))
    source = f"Source: {page.url.with_user(None)}\nFetched: {datetime.now(UTC):%Y-%m-%d}"
    start = prompts.material(head(text, min(room(runtime).inline / 2, 1200)))
    name, saved = f"{page.url.host}{page.url.path}", f"All {size_label(len(text.encode()))} is saved"
    return await _kept(runtime, name, f"{source}\n\n{text}\n", f"{source}\n{start}", saved)
