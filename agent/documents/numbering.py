"""A list item's number, as its document spells it."""

_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"],
        strict=True,
    )
)
_ALPHABETS = {
    letters[0]: letters
    for letters in (
        "abcdefghijklmnopqrstuvwxyz",
        "абвгдежзиклмнопрстуфхцчшщыэюя",
        "가나다라마바사아자차카타파하",
        "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
        "アイウエオカキクケコサシスセソタチツテト",
        "イロハニホヘトチリヌルヲワカヨタレソツネ",
        "甲乙丙丁戊己庚辛壬癸",
        "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    )
}
_HAN = ["", *"一二三四五六七八九"]
_LARGEST = 3999


def _roman(number: int) -> str:
    letters = ""
    for value, numeral in _ROMAN.items():
        times, number = divmod(number, value)
        letters += numeral * times
    return letters


def spelled(number: int, first: str) -> str:
    """`first` is how the first item is spelled, such as 1, 01, a, I or 가. In any other way, it is given in digits."""
    alphabet, letters = _ALPHABETS.get(first.lower(), ""), str(number)
    if not 0 < number <= _LARGEST:
        return letters
    if first == "01":
        letters = letters.zfill(2)
    elif first in ("i", "I"):
        letters = _roman(number)
    elif first == "一" and number < 100:
        letters = _HAN[number // 10] * (number >= 20) + "十" * (number >= 10) + _HAN[number % 10]
    elif number <= len(alphabet) or first in ("a", "A"):
        letters = alphabet[(number - 1) % len(alphabet)] * -(-number // len(alphabet))
    return letters.upper() if first.isupper() else letters
