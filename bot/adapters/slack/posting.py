"""Who may post in a channel, outside its threads."""

from bot.adapters.slack.api import SlackApi
from bot.adapters.slack.workspace import Workspace, place
from bot.chat.errors import Rejected
from bot.chat.records import Message

_ONLY_ADMINS = {"admin", "owner", "org_admin"}


async def why_not(api: SlackApi, workspace: Workspace, asked: Message) -> str:
    """Why a report may not show there in the name of this speaker. Nothing if it may, or if Slack does not tell.

    Slack does not name a channel's managers. Its creator is one by default, and so is taken for one.
    """
    try:
        about = (await api.call(api.client.conversations_info, channel=place(asked.thread)[0]))["channel"]
    except Rejected:
        return ""
    limit = (about.get("properties") or {}).get("posting_restricted_to") or {}
    kinds, people = set(limit.get("type") or ()), (about.get("creator"), *(limit.get("user") or ()))
    if not (kinds and kinds <= _ONLY_ADMINS) or limit.get("subteam") or asked.speaker_id in people:
        return ""
    is_an_admin = (await workspace.look_up(asked.speaker_id)).admin
    return "" if is_an_admin else "the person who asked for it may not post there"
