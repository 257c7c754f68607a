"""Some servers leave a model's reasoning in its text, between <think> tags. People must not see it."""

import re

from agent.prompts import SPEAKER_TAG

_THOUGHT = re.compile(r"(?<!`)<(think|thought)>.*?(?:(</\1>\s*)|\Z)", re.DOTALL)
_UNOPENED = re.compile(r"\A[^`]*?</think>\n\s*|\A.*?^</think>\s*", re.DOTALL | re.MULTILINE)
_IMITATED = re.compile(rf"\A\s*<{SPEAKER_TAG}\b[^>]*(?:>\s*|\Z)|</{SPEAKER_TAG}>\s*\Z")
_TAGS = ("<think>", "<thought>", f"<{SPEAKER_TAG}", f"</{SPEAKER_TAG}>")


def _is_in_code(text: str, position: int) -> bool:
    return text.count("```", 0, position) % 2 == 1


def without_thoughts(text: str, *, finished: bool = True) -> str:
    """Until the text is `finished`, whatever may yet turn out to be a thought is held back too."""
    if "<" not in text:
        return text

    def outside_code(thought: re.Match[str]) -> str:
        is_only_named = finished and not thought[2] and thought.string[: thought.start()].strip()
        return thought[0] if is_only_named or _is_in_code(thought.string, thought.start()) else ""

    text = _THOUGHT.sub(outside_code, text)
    # Some templates write the opening tag themselves.
    if "</think>" in text and (thought := _UNOPENED.match(text)) and not _is_in_code(text, thought.end()):
        text = text[thought.end() :]
    text = _IMITATED.sub("", text)
    last = text.rfind("<")
    if not finished and last >= 0 and any(tag.startswith(text[last:]) for tag in _TAGS):
        return text[:last]
    return text
