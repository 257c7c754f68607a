"""Asking Slack for the transcripts that a message's clips did not have yet, and what a bare file id stands for."""

from dataclasses import replace

from bot.adapters.slack import content
from bot.adapters.slack.api import SlackApi
from bot.adapters.slack.workspace import Workspace
from bot.chat.budget import Rank, at_most
from bot.chat.errors import Rejected, Unavailable
from bot.chat.records import Attachment, Message, Speech


async def _as_it_is_now(api: SlackApi, clip: Attachment) -> tuple[str, list[Attachment]]:
    """Its words, and what is attached in its place."""
    if clip.speech not in (Speech.AWAITED, Speech.UNKNOWN):
        return "", [clip]
    try:
        with at_most(Rank.ASKED):
            file = (await api.call(api.client.files_info, file=clip.source))["file"]
    except Unavailable:
        return "", [clip]
    except Rejected:
        return "", [replace(clip, speech=Speech.MISSING) if clip.speech == Speech.AWAITED else clip]
    words, files = content.transcript(file), list(content.saved_as(file))
    is_no_clip = clip.speech == Speech.UNKNOWN and not words and all(each.speech == Speech.NONE for each in files)
    return words, [clip] if is_no_clip else files  # an edit names such a file by its id again


async def with_transcripts(api: SlackApi, workspace: Workspace, message: Message) -> Message:
    """It reads as it would have, had they come with it."""
    found = [await _as_it_is_now(api, attachment) for attachment in message.attachments]
    if said := [words for words, _ in found if words]:
        message = replace(message, text=workspace.unaddressed("\n\n".join(filter(None, [message.text, *said]))))
    return replace(message, attachments=tuple(file for _, files in found for file in files))
