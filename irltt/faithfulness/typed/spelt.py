"""Read the numbers that are no terms of their own, but may stand before a unit: "2½", "thirty" and "half a"."""

import re
import unicodedata
from collections.abc import Iterator

_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ONES = "one two three four five six seven eight nine".split()
_VALUES = {word: 10 * tens for tens, word in enumerate(_TENS, 2)} | {word: ones for ones, word in enumerate(_ONES, 1)}
_ONE = "|".join(_ONES)
_SPELT = re.compile(
    rf"""(?ix) (?<![\w./-]) (?:
          (?: (?P<whole>\d{{1,3}}) (?:[\s-]|(?=\D)) )?
          (?: (?P<sign>[¼-¾⅛-⅞]) | (?P<above>\d\d?)/(?P<below>[2-8]|16|32) ) (?![\d/])
        | (?P<words> (?:{"|".join(_TENS)}) (?:[\s-](?:{_ONE}))? ) \b
        | (?: (?P<ones>{_ONE}) [\s-]and[\s-]a[\s-] | a\s )? (?P<half>half) (?:\san?)? \b
        # Not "a second" or "a bar", nor the "a day" of "twice a day".
        | an? (?=\s(?:year|month|week|hour|kilo|lit[er]|met[er])) (?<!ce\sa) (?<!ce\san)
    )"""
)


def spelt_numbers(text: str) -> Iterator[tuple[float, int, int]]:
    """Yield each number with its start and its end.

    Example:
        >>> [number for number, _, _ in spelt_numbers("1 1/2 in, forty-five days, two and a half kilos, a year")]
        [1.5, 45.0, 2.5, 1]
    """
    return ((_value(match), *match.span()) for match in _SPELT.finditer(text))


def _value(match: re.Match[str]) -> float:
    if match["sign"]:
        return int(match["whole"] or 0) + unicodedata.numeric(match["sign"])
    if match["above"]:
        return int(match["whole"] or 0) + int(match["above"]) / int(match["below"])
    words = re.findall("[a-z]+", (match["words"] or match["ones"] or "").lower())
    return sum(_VALUES.get(word, 0) for word in words) + 0.5 * bool(match["half"]) or 1
