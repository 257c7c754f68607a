"""A list item's number, as its document spells it."""

_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"],
        strict=True,
    )
)
_LARGEST = 3999


def spelled(number: int, style: str) -> str:
    """`style` is how the first is spelled: 1, a, A, i or I."""
    if style not in ("a", "A", "i", "I") or not 0 < number <= _LARGEST:
        return str(number)
    letters = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    if style in "iI":
        letters = ""
        for value, numeral in _ROMAN.items():
            times, number = divmod(number, value)
            letters += numeral * times
    return letters.upper() if style.isupper() else letters
