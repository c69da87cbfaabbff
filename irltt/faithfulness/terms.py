"""Cut a text into terms: words, numbers and parts of dates that compare equal however they are spelt.

For example "1,000" and "1000.0" give the same term. Month names and number words are English.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

Ngrams = Counter[tuple[str, ...]]

MONTHS = "january february march april may june july august september october november december".split()
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
)
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th"})

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_ORDINAL = r"(?:st|nd|rd|th)?"
_GAP = r"[\s,./_-]{1,4}"
_BEFORE_A_NUMBER = r"(?<=\d)(?:[cm]?m|in)?x|eur|usd|gbp|chf|jpy|cad|aud|sek|nok|dkk"  # 40x60, EUR89
_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_IDEOGRAPH}]|[\u0300-\u036f\u0900-\u0dff])"
_TERM = re.compile(
    rf"""
      (?P<iso>(?P<y1>\d{{4}})(?P<s1>[-/.])(?P<m1>1[0-2]|0?[1-9])(?P=s1)(?P<d1>{_DAY}))(?!\d)
    | (?P<digits>(?P<a>{_DAY})(?P<s2>[-/.])(?P<b>{_DAY})(?P=s2)(?P<y2>\d{{4}}))(?!\d)
    | (?P<dmy>(?P<d3>{_DAY}){_ORDINAL}{_GAP}(?:of\s)?(?P<m3>{_MONTH})(?![a-z])
        (?:{_GAP}(?:of\s|in\s)?(?P<y3>\d{{4}})(?!\d))?)
    | (?P<mdy>(?P<m4>{_MONTH}){_GAP}(?:the\s)?(?P<d4>{_DAY}){_ORDINAL}(?![^\W_]|[.,]\d(?!\d{{3}}\b))
        (?:{_GAP}(?:of\s|in\s)?(?P<y4>\d{{4}})(?!\d))?)
    | (?P<my>(?P<m5>{_MONTH}){_GAP}(?:of\s)?(?P<y5>\d{{4}}))(?!\d)
    | (?P<number>(?P<sign>(?<![^\s(])[-−])?
        (?P<figure>\d{{1,3}}(?:[,\u00a0\u202f]\d{{3}})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)*)
        (?:{_ORDINAL}(?![a-z]))?(?:\s(?P<scale>thousand|million|billion)\b)?)
    | (?P<initials>(?:[^\W\d_]\.){{2,}}(?:[^\W\d_]\b)?)
    | (?P<word>(?:{_BEFORE_A_NUMBER})(?=\d)|{_LETTER}+(?:\+\+?(?![^\W_])|\#(?![^\W_]))?|[{_IDEOGRAPH}&])(?:['’]s\b)?
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Term(NamedTuple):
    """A word, a number or a part of a date, with its place in the text. `key` is its normalised spelling."""

    key: str
    kind: str  # word, number or date
    start: int
    end: int


def fold(word: str) -> str:
    """Return `word` in lower case and without accents."""
    if word.isascii():
        return word.lower()
    decomposed = unicodedata.normalize("NFKD", word.casefold().translate(_LETTERS))
    return re.sub("[\u0300-\u036f]", "", decomposed)


@lru_cache(maxsize=4096)
def readings(text: str) -> tuple[tuple[Term, ...], ...]:
    """Return each way to read `text` as a sequence of terms.

    There is one way, unless the text has a date such as 01/02/2024, which is read with the day first and then with the
    month first.
    """
    day_first = tuple(_terms(text, day_first=True))
    if not re.search(r"\d[-/.]\d\d?[-/.]\d{4}", text):
        return (day_first,)
    return day_first, tuple(_terms(text, day_first=False))


def keys(terms: tuple[Term, ...]) -> tuple[str, ...]:
    return tuple(term.key for term in terms)


def ngrams(words: Sequence[str], n: int) -> Ngrams:
    """Count each run of `n` words."""
    return Counter(zip(*(words[i:] for i in range(n)), strict=False))


def _terms(text: str, day_first: bool) -> Iterator[Term]:
    for match in _TERM.finditer(text):
        if word := match["word"]:
            key = fold(word)
            yield Term(_NUMBERS.get(key) or ("and" if key == "&" else key), "word", *match.span("word"))
        elif match["initials"]:
            yield Term(fold(match[0]).replace(".", ""), "word", *match.span())
        elif match["number"]:
            yield Term("-" * bool(match["sign"]) + _number(match["figure"], match["scale"]), "number", *match.span())
        else:
            yield from (Term(key, "date", *match.span()) for key in _date(match, day_first))


def _number(figure: str, scale: str | None) -> str:
    """Normalise a number: 1,000 and 1000.0 become 1000, and 12,50 becomes 12.5. A code such as 007 or 1.2.3 is kept."""
    figure = fold(figure)
    if re.fullmatch(r"[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?", figure):
        figure = re.sub("[, ]", "", figure)
    elif re.fullmatch(r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})", figure):
        figure = figure.replace(".", "")
    if not (parts := re.fullmatch(r"(0|[1-9]\d*)(?:[.,](\d+))?", figure)):
        return figure
    shift = _SCALES[scale.lower()] if scale else 0
    fraction = (parts[2] or "").ljust(shift, "0")
    return f"{(parts[1] + fraction[:shift]).lstrip('0') or 0}.{fraction[shift:].rstrip('0')}".rstrip(".")


def _date(match: re.Match[str], day_first: bool) -> list[str]:
    """Return a date as year, month and day. In that order, both "March 1932" and "15 March" match within it."""
    found = {name[0]: value for name, value in match.groupdict().items() if value and re.fullmatch(r"[ymd]\d", name)}
    if match["digits"]:
        is_day_first = int(match["a"]) > 12 or (day_first and int(match["b"]) <= 12)
        found["d"], found["m"] = (match["a"], match["b"]) if is_day_first else (match["b"], match["a"])
    month = found["m"]
    names = MONTHS[int(month) - 1 :] if month.isdigit() else [name for name in MONTHS if name[:3] == fold(month[:3])]
    parts = [found.get("y"), names[0] if names else month, found.get("d") and f"day {int(found['d'])}"]
    return [part for part in parts if part]
