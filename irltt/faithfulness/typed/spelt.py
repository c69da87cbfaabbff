"""Read the numbers that are no terms of their own, but may stand before a unit: "2½", "half a" and "a"."""

import re
import unicodedata
from collections.abc import Iterator

from irltt.faithfulness.numerals import NUMBER_WORDS, read_words

_WORD = "|".join(NUMBER_WORDS)
_SPELT = re.compile(
    rf"""(?ix) (?<![\w./-]) (?:
          (?: (?P<whole>\d{{1,3}}) (?:[\s-]|(?=\D)) )?
          (?: (?P<sign>[¼-¾⅛-⅞]) | (?P<above>\d\d?)/(?P<below>[2-8]|16|32) ) (?![\d/])
        | (?: (?: (?P<figure>\d{{1,3}}) | (?P<words>(?:\w{{3,5}}ty[\s-])?(?:{_WORD})) ) [\s-]and[\s-]a[\s-] | a\s )?
          (?P<half>half) (?:\san?)? \b
        | (?: a | (?P<three>three) ) [\s-] (?P<quarter>quarters?) \sof\san? \b
        # Not "a second" or "a bar", nor the "a day" of "twice a day".
        | an? (?=\s(?:year|month|week|hour|kilo|lit[er]|met[er]|pound|foot|inch|mile|pint)) (?<!ce\sa) (?<!ce\san)
    )"""
)

# Only a text that has one of these, in lower case, is worth the slow search. `re` takes a dotless ı for an i.
_HINT = re.compile(r"half|quarter|/\d|[¼-¾⅛-⅞]|an?\s(?:yea|mon|wee|hou|met|pou|foo|[klmp]?[iı])")


def spelt_numbers(text: str) -> Iterator[tuple[float, int, int]]:
    """Yield each number with its start and its end.

    Example:
        >>> [number for number, _, _ in spelt_numbers("1 1/2 in, a quarter of a mile, two and a half kilos, a year")]
        [1.5, 0.25, 2.5, 1]
    """
    for match in _SPELT.finditer(text) if _HINT.search(text.lower()) else ():
        yield _value(match), *match.span()


def _value(match: re.Match[str]) -> float:
    whole = int(match["whole"] or match["figure"] or 0) + read_words(match["words"] or "")
    if match["sign"]:
        return whole + unicodedata.numeric(match["sign"])
    if match["above"]:
        return whole + int(match["above"]) / int(match["below"])
    if match["quarter"]:
        return 0.75 if match["three"] else 0.25
    return whole + 0.5 if match["half"] else 1
