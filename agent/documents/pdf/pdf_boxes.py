"""Rectangles on a PDF page, in points."""

from collections.abc import Iterable

Box = tuple[float, float, float, float]  # left, bottom, right, top


def shared(one: Box, other: Box) -> Box:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def around(boxes: Iterable[Box]) -> Box:
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return min(lefts), min(bottoms), max(rights), max(tops)


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def inset(box: Box, by: float) -> Box:
    return box[0] + by, box[1] + by, box[2] - by, box[3] - by


def overlap(box: Box, other: Box) -> bool:
    """By more than an edge."""
    if other[0] >= box[2] or other[2] <= box[0] or other[1] >= box[3] or other[3] <= box[1]:
        return False
    left, bottom, right, top = shared(box, other)
    return min(right - left, top - bottom) > min(box[2] - box[0], box[3] - box[1], 6) * 0.3


def turned(box: Box, quarters: int) -> Box:
    """As it stands to a text that runs so many quarter turns to the left."""
    for _ in range(quarters % 4):
        box = box[1], -box[2], box[3], -box[0]
    return box
