"""A list item's number, as its document spells it."""

import re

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
        "กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ",
        "子丑寅卯辰巳午未申酉戌亥",
        "壹貳參肆伍陸柒捌玖拾",
        "甲乙丙丁戊己庚辛壬癸",
        "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    )
} | {
    "أ, ب, ت": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "أ, ب, ج": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
    "א, ב": "אבגדהוזחטיכלמנסעפצקרשת",
}
_NUMERALS = {  # letters that stand for units and for tens
    "א": (["", *"אבגדהוזחט"], ["", *"יכלמנסעפצ"]),
    "α": (["", *"αβγδε", "στ", *"ζηθ"], ["", *"ικλμνξοπϟ"]),
}
_HEBREW_TEENS = {"יה": "טו", "יו": "טז"}
_SMALL = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_SMALL += [f"{stem}teen" for stem in ("thir", "four", "fif", "six", "seven", "eigh", "nine")]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINAL_ENDS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "ve": "fth",
    "t": "th",
    "nine": "ninth",
    "y": "ieth",
}
_HAN = ["", *"一二三四五六七八九"]
_LARGEST = 3999


def _roman(number: int) -> str:
    letters = ""
    for value, numeral in _ROMAN.items():
        times, number = divmod(number, value)
        letters += numeral * times
    return letters


def ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def in_words(number: int, *, is_ordinal: bool) -> str:
    """In English, up to ninety-nine."""
    if not 0 <= number < 100:
        return ordinal(number) if is_ordinal else str(number)
    words = _SMALL[number] if number < 20 else f"{_TENS[number // 10 - 2]}-{_SMALL[number % 10]}".removesuffix("-zero")
    end = next((end for end in _ORDINAL_ENDS if words.endswith(end)), "")
    return words.removesuffix(end) + _ORDINAL_ENDS.get(end, "th") if is_ordinal else words


def spelled(number: int, first: str) -> str:
    """`first` is how the list begins, such as 1, 01, a, I, 가 or "α, β, γ". In any other way, it is given in digits."""
    alphabet = next((letters for start, letters in _ALPHABETS.items() if first.lower().startswith(start)), "")
    first, letters = first.partition(",")[0], str(number)
    if re.fullmatch("0{1,9}1", first):
        return letters.zfill(len(first))
    if not 0 < number <= _LARGEST:
        return letters
    if first.lower() in _NUMERALS and not alphabet and number < 100:
        units, tens = _NUMERALS[first.lower()]
        letters = tens[number // 10] + units[number % 10]
        letters = _HEBREW_TEENS.get(letters, letters)
    elif first in ("i", "I"):
        letters = _roman(number)
    elif first == "一" and number < 100:
        letters = _HAN[number // 10] * (number >= 20) + "十" * (number >= 10) + _HAN[number % 10]
    elif number <= len(alphabet) or first in ("a", "A"):
        letters = alphabet[(number - 1) % len(alphabet)] * -(-number // len(alphabet))
    return letters.upper() if first.isupper() else letters
