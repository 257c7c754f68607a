"""A power that was raised by hand, and not by the switch for superscripts."""

_MOST_CHARS, _LEAST_HALF_POINTS = 4, 4  # a longer text, or one that is raised less, is only set by eye


def by_hand(text: str, half_points: int) -> int:
    """Above 0 for a power, below it for an index, and 0 for neither."""
    return half_points if len(text) <= _MOST_CHARS and abs(half_points) >= _LEAST_HALF_POINTS else 0
