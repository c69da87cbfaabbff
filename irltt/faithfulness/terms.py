"""Cut a text into terms: words, numbers and parts of dates that compare equal however they are spelt.

For example "1,000" and "1000.0" give the same term. In a script without spaces, each character is a term.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

from irltt.faithfulness import dates, numerals
from irltt.faithfulness.markers import without_markers
from irltt.faithfulness.numerals import FIGURE, HAN_NUMERAL, is_han_number, power_of, read_figure, read_han_numeral
from irltt.faithfulness.scripts import AFFIXING, CLUSTER, UNSPACED, beyond_alphabets, fold, pattern, with_ascii_digits

Ngrams = Counter[tuple[str, ...]]

_WORD_KEYS = {word: str(number) for word, number in numerals.NUMBER_WORDS.items() if number <= 20} | {"&": "and"}
# Only a text with one of these keys can have a larger number in words.
_LARGE_IN_WORDS = frozenset(["20", "minus", *numerals.NUMBER_WORDS, *numerals.MULTIPLIERS])
_IN_WORDS = rf"(?i)\b(?>{numerals.IN_WORDS})(?![\s-](?:first|third|(?:four|fif|six|seven|eigh|nin)th)\b)"

_CURRENCY = "[$£€¥₹₩₽₺₪฿]"
_CURRENCY_CODE = "eur|usd|gbp|chf|jpy|cad|aud|sek|nok|dkk"
_EAST_ASIAN = "\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef"
_OPENING = rf"(?<![^\s(\[={_EAST_ASIAN}])"  # elsewhere a hyphen joins two things, as in A-5 or 1990-1995
_MINUS = rf"(?:{_OPENING}|(?<={_CURRENCY})(?<![0-9].))[-−]"
_AFTER_SIGN = rf"(?:[a-z]{{0,2}}{_CURRENCY}\s?|(?:{_CURRENCY_CODE})\s?)?"
_FIGURE = rf"(?<![^\s(\[=~<>+−\-$£€¥{_EAST_ASIAN}])\.[0-9]++(?!\.[0-9])|{FIGURE}"
_MANTISSA = r"[1-9]\.[0-9]++(?=e\+?[0-9]{1,2}\b)"  # of 1.8E9; without its point, 2E4 may be a code
_SCALE_WORD = "thousand|million|billion|trillion"
_NUMBER = rf"""
    (?P<number>
        (?P<sign>{_MINUS}{_AFTER_SIGN})? (?P<figure>(?P<mantissa>{_MANTISSA})|{_FIGURE})
        (?(mantissa)e\+?(?P<exponent>[0-9]+))
        (?:{dates.ORDINAL}(?![a-z]))? (?:\s(?P<scale>{_SCALE_WORD})\b)?
    )
"""
_HAN_MINUS = "负|負|零下|マイナス"
_NUMERAL = rf"(?P<numeral> (?P<han_sign>{_MINUS}|{_HAN_MINUS})? (?P<han>{HAN_NUMERAL}) )"
# A number with a sign or a scale that may mean something else: a dash also marks a range, and 4K is also a screen.
_LOOSE_MINUS = rf"\bminus\s|\bnegative\s|{_OPENING}–|{_HAN_MINUS}"
_LOOSE_SCALE = r"(?:(?-i:M|B)|k|[bm]n|(?(money)m|(?!)))\b|[백천]?[만억]|천"  # a small m only after a currency
_LOOSE_NUMBER = rf"""
    (?P<loose_number>
        (?P<loose_sign> (?:(?P<loose_minus>{_LOOSE_MINUS})|{_MINUS}) {_AFTER_SIGN} )?
        (?P<money>(?<={_CURRENCY}))? (?P<loose_figure>(?>{_FIGURE}))
        (?: \s?(?P<loose_scale>{_LOOSE_SCALE}|(?(loose_minus)(?:{_SCALE_WORD})\b|(?!)))
          | (?(loose_minus)(?![十百千万萬亿億])|(?!)) )
    )
"""
# The lookahead spares most words the patterns of dates and numbers.
_MAY_BE_NUMERIC = rf"(?=[^a-z ]|{dates.MONTH_START}|minus|negative)"
# Letters that stand against a number without making a code of it: 40x60, 2024-03-01T09:30, EUR89.
_BEFORE_A_NUMBER = rf"(?:(?<=[0-9])(?:(?:[cm]?m|in)?x|t(?=\d\d:))|{_CURRENCY_CODE})(?=[0-9])"
_SUFFIX = r"(?:\+\+?(?![^\W_])|\#(?![^\W_]))?"  # C++, C#
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}--{AFFIXING}]"
_ALPHABETIC_WORD = rf"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*+{_SUFFIX}"
_ANY_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}]*{_SUFFIX}|{AFFIXING}[{AFFIXING}\p{{M}}]*|{CLUSTER}"

# Most of a text is words and figures that can be nothing else, and these are spared the patterns above. One match takes
# a whole run of such words, as a match with so many groups is slow to make.
_PLAIN_WORD = (
    rf"(?!(?=[adfjmnos])(?:{dates.MONTH_START}|minus|negative)|.\.)"
    r"(?-i:[A-Za-z]++(?![^\W_]|[\u0300-\u036f+\#'’]))"
)
_PLAIN_WORDS = rf"{_PLAIN_WORD}(?:[ ]{_PLAIN_WORD})*+"
_GOES_ON = rf"{dates.MONTH_START}|of|[ap]\.?m|[kmb]n?\b|{_SCALE_WORD}"  # from a figure to a date, a time or a scale
_PLAIN_FIGURE = rf"[0-9]++(?:\.[0-9]++)?(?=[.,]?(?:$|[ ](?!{_GOES_ON})[a-z]))"
_PLAIN = rf"(?P<plain_figure>{_PLAIN_FIGURE})|(?P<plain_words>{_PLAIN_WORDS})(?:[.,]?[ ])?"
_ONLY_PLAIN_WORDS = re.compile(f"(?xi){_PLAIN_WORDS}")
_LOOSE_KINDS = frozenset(["time", "month", "loose_number"])


class Term(NamedTuple):
    """A word, a number, a time or a part of a date, with its place in the text. `key` is its normalised spelling."""

    key: str
    kind: str  # word, number, date, or numeral for a number in Chinese characters
    start: int
    end: int


_key_of, _kind_of = itemgetter(0), attrgetter("lastgroup")
_new = tuple.__new__  # twice as fast as the constructor of a named tuple, which is written in Python


@lru_cache(maxsize=256)
def readings(text: str) -> tuple[tuple[Term, ...], ...]:
    """Return each way to read `text` as a sequence of terms. Most texts have one.

    A date such as 01/02/2024 is read with the day first and then with the month first. A loose spelling, which may
    mean something else, is read first as one term and then piece by piece: 2:10 is a time or a score, and 2011-12 a
    month or a season, and "twenty four" one number or two.
    """
    text, any_script, found = without_markers(with_ascii_digits(text)), beyond_alphabets(text), []
    for loose in (True, False):
        matches = list(_term_pattern(loose, any_script).finditer(text))
        kinds = set(map(_kind_of, matches))
        found.append(_terms(matches, day_first=True))
        if "digits" in kinds:
            found.append(_terms(matches, day_first=False))
        if kinds.isdisjoint(_LOOSE_KINDS):
            break
    if not _LARGE_IN_WORDS.isdisjoint(map(_key_of, found[0])):
        found[:0] = {_with_numbers_in_words(text, found[0])} - {found[0]}
    return tuple(found)


def _with_numbers_in_words(text: str, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    if not re.search(r"(?i)ty\b|minus|dozen|hundred|thousand|illion", text):  # a mere "20" compiles no long pattern
        return terms
    spelt = [Term(str(numerals.read_words(each[0])), "word", *each.span()) for each in re.finditer(_IN_WORDS, text)]
    taken = {place for term in spelt for place in range(term.start, term.end)}
    return tuple(sorted([*spelt, *(term for term in terms if term.start not in taken)], key=attrgetter("start")))


@lru_cache(maxsize=2**14)
def value_readings(value: str) -> tuple[tuple[Term, ...], ...]:
    """Return the `readings` of a value or an alias. These are short and come again and again, so more are kept."""
    if value.isascii() and value.isdigit():
        return ((_new(Term, (value, "number", 0, len(value))),),)
    if _ONLY_PLAIN_WORDS.fullmatch(value) and _LARGE_IN_WORDS.isdisjoint(value.lower().split()):
        return (tuple(_plain_terms(value, 0)),)
    return readings.__wrapped__(value)


def keys(terms: tuple[Term, ...]) -> tuple[str, ...]:
    return tuple(map(_key_of, terms))


def ngrams(words: Sequence[str], n: int) -> Ngrams:
    """Count each run of `n` words."""
    return Counter(zip(*(words[i:] for i in range(n)), strict=False))


@cache
def _term_pattern(loose: bool, any_script: bool) -> re.Pattern[str]:
    """Compile the pattern of a term. The name of its outermost group tells what was found."""
    numeric = [dates.HAN_DATE] if any_script else []
    numeric += [dates.LOOSE_MONTH, dates.DATE, dates.TIME, _LOOSE_NUMBER] if loose else [dates.DATE]
    numeric += [_NUMERAL, _NUMBER] if any_script else [_NUMBER]
    word = _ANY_WORD if any_script else _ALPHABETIC_WORD
    source = rf"""
          {_MAY_BE_NUMERIC} (?: {"|".join(numeric)} )
        | (?P<initials>(?:[^\W\d_]\.){{2,}}(?:[^\W\d_]\b)?)
        | (?P<word>{_BEFORE_A_NUMBER}|{word}|&)(?:['’]s\b)?
    """
    source = source if any_script else f"{_PLAIN}|{source}"
    source = rf"(?![ ]|[.,;:][ ])(?:{source})"  # a space, and a stop before one, are spared every alternative
    if any_script:
        return pattern(f"(?xi)(?-f:{source})")
    return re.compile("(?xi)" + source.replace(_EAST_ASIAN, ""))  # `re` is slow to compile so wide a range


def _terms(matches: list[re.Match[str]], day_first: bool) -> tuple[Term, ...]:
    terms: list[Term] = []
    for match in matches:
        kind, start = match.lastgroup, match.start()
        if kind == "plain_words":
            terms += _plain_terms(match[kind], start)
        elif kind == "plain_figure":
            terms.append(_new(Term, (read_figure(match[0]), "number", start, match.end())))
        else:
            terms += _other_terms(match, day_first)
    return tuple(terms)


def _plain_terms(words: str, start: int) -> list[Term]:
    terms = []
    for word in words.lower().split():
        end = start + len(word)
        terms.append(_new(Term, (_WORD_KEYS.get(word, word), "word", start, end)))
        start = end + 1
    return terms


def _other_terms(match: re.Match[str], day_first: bool) -> list[Term]:
    kind, (start, end) = match.lastgroup, match.span()
    if kind == "word":
        return [Term(key, "word", start, match.end("word"))] if (key := _word_key(match["word"])) else []
    if kind == "number":
        return [Term(_signed(*match.group("sign", "figure", "scale", "exponent")), "number", start, end)]
    if kind == "initials":
        return [Term(fold(match[0]).replace(".", "") or match[0], "word", start, end)]
    if kind == "loose_number":
        return [Term(_signed(*match.group("loose_sign", "loose_figure", "loose_scale")), "number", start, end)]
    if kind == "time":
        return [Term(dates.read_time(match), "number", start, end)]
    if kind == "numeral":
        return _numeral_terms(match)
    return [Term(key, "date", start, end) for key in dates.read_date(match, day_first)]


@lru_cache(maxsize=2**14)
def _word_key(word: str) -> str:
    return _WORD_KEYS.get(key := fold(word), key)


def _signed(sign: str | None, figure: str, scale: str | None, exponent: str | None = None) -> str:
    return "-" * bool(sign) + read_figure(figure, (power_of(scale) if scale else 0) + int(exponent or 0))


def _numeral_terms(match: re.Match[str]) -> list[Term]:
    numeral, (start, end) = match["han"], match.span("han")
    if numeral[:1].isdecimal() or (numeral and is_han_number(numeral, match.string[end : end + 1])):
        kind = "number" if numeral[0].isdecimal() else "numeral"
        return [Term("-" * bool(match["han_sign"]) + read_han_numeral(numeral), kind, *match.span())]
    return [Term(sign, "word", place, place + 1) for place, sign in enumerate(numeral, start)]
