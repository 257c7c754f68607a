"""A Discord message as a person sees it. Bots put their words in embeds and components, and not in `content`."""

import re
from collections.abc import Iterable, Iterator

import discord

from bot.chat.records import Attachment, Quote

Said = discord.Message | discord.MessageSnapshot


def _embed(embed: discord.Embed) -> Iterator[str | None]:
    yield embed.author.name
    yield f"[{embed.title}]({embed.url})" if embed.title and embed.url else embed.title
    yield embed.description
    yield from (f"{field.name}: {field.value}" for field in embed.fields)
    yield embed.footer.text


def _components(components: Iterable[object]) -> Iterator[str]:
    for component in components:
        if isinstance(component, discord.TextDisplay):
            yield component.content
        yield from _components(getattr(component, "children", ()))


def words(said: Said) -> str:
    # A person's embeds are only previews of their links. A forward does not say who wrote it.
    has_own_embeds = isinstance(said, discord.MessageSnapshot) or said.author.bot
    embeds = [line for embed in said.embeds if has_own_embeds for line in _embed(embed)]
    return "\n".join(filter(None, [said.content, *embeds, *_components(said.components)]))


def with_names(text: str, said: discord.Message) -> str:
    names = {user.id: f"@{user.display_name}" for user in said.mentions}
    names |= {role.id: f"@{role.name}" for role in said.role_mentions}
    names |= {channel.id: f"#{channel.name}" for channel in said.channel_mentions}
    return re.sub(r"<(?:@[!&]?|#)(\d+)>", lambda match: names.get(int(match[1]), match[0]), text)


def forwards(said: discord.Message) -> list[Quote]:
    link = said.reference.jump_url if said.reference else ""
    return [Quote("a forwarded message", link, words(snapshot)) for snapshot in said.message_snapshots]


def quote_of(answered: discord.Message) -> Quote:
    parts = [with_names(words(answered), answered), *(forward.text for forward in forwards(answered))]
    parts += [f"[File: {file.name}]" for file in attachments(answered)]
    return Quote(answered.author.display_name, answered.jump_url, "\n".join(filter(None, parts)))


def attachments(said: discord.Message) -> list[Attachment]:
    files = [*said.attachments, *(file for snapshot in said.message_snapshots for file in snapshot.attachments)]
    return [Attachment(file.filename, file.url, file.size) for file in files]
