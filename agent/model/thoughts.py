"""Some servers leave a model's reasoning in its text, between <think> tags. People must not see it."""

import re

from agent.prompts import SPEAKER_TAG

_THOUGHT = re.compile(r"(?<!`)<(think|thought)>.*?(?:(</\1>\s*)|\Z)", re.DOTALL)
# A closing tag whose opening one the template wrote. In a sentence about the tag, it stands between spaces.
_LONE_END = re.compile(r"(?<![` ])</think>\s*|(?<= )</think>(?![ .,;:])\s*")
_IMITATED = re.compile(rf"\A\s*<{SPEAKER_TAG}\b[^>]*(?:>\s*|\Z)|</{SPEAKER_TAG}>\s*\Z")
_TAGS = ("<think>", "<thought>", f"<{SPEAKER_TAG}", f"</{SPEAKER_TAG}>")


def _is_in_code(text: str, position: int) -> bool:
    return text.count("```", 0, position) % 2 == 1


def _lone_end(text: str) -> int:
    found = _LONE_END.search(text) if "</think>" in text else None
    return found.end() if found and not _is_in_code(text, found.start()) else 0


def began_in_thought(text: str) -> bool:
    return "<think>" not in text and _lone_end(text) > 0


def without_thoughts(text: str, *, finished: bool = True) -> str:
    """Until the text is `finished`, whatever may yet turn out to be a thought is held back too."""
    if "<" not in text:
        return text

    def outside_code(thought: re.Match[str]) -> str:
        is_only_named = finished and not thought[2] and thought.string[: thought.start()].strip()
        return thought[0] if is_only_named or _is_in_code(thought.string, thought.start()) else ""

    text = _THOUGHT.sub(outside_code, text)
    if end := _lone_end(text):
        text = text[end:]
    text = _IMITATED.sub("", text)
    last = text.rfind("<")
    if not finished and last >= 0 and any(tag.startswith(text[last:]) for tag in _TAGS):
        return text[:last]
    return text
