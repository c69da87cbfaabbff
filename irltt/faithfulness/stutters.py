"""Find a word or a short phrase that comes twice running, as in "cream glass glass"."""

import re
from collections import Counter
from collections.abc import Iterator

from irltt.faithfulness.scripts import beyond_alphabets, fold
from irltt.faithfulness.search import Span
from irltt.tables.example import Table

_LONGEST = 4  # words
_TOKEN = re.compile(r" ?+([$£€]?+\w++(?:['’-]\w++|[.,]\d++)*+%?|\S|\n)")  # taking the space spares a search
_WORD = re.compile(r"[^\W_]+")
_USUAL = frozenset(
    """
    had that her do very really so much many far long big no yes oh ha bye yum chop knock extra super piri peri
    nous vous die das der sie
    """.split()
)
_LINKS = frozenset("x by after upon".split())  # "4 x 4 x 4"
_SMALL_WORDS = frozenset("the a an of in and".split())


def stutters(table: Table, text: str) -> list[Span]:
    """Return the places where the text stutters. Punctuation between the two copies makes a repeat deliberate.

    Example:
        >>> table = [{"slot": "place", "value": "Bora Bora", "row": 1}]
        >>> stutters(table, "It is made of made of oak in Bora Bora.")
        [(6, 21)]
    """
    tokens = _TOKEN.findall(text)
    doubles = [(start, length) for start, length in _doubles(tokens) if not _is_usual(tokens, start, length)]
    if not doubles:
        return []
    values = [*(slot["value"] for slot in table), *{slot.get("subject", "") for slot in table}]
    lines = [_words(value) for value in [*values, *(alias for slot in table for alias in slot.get("aliases", ()))]]
    in_values = {tuple(line[start : start + length]) for line in lines for start, length in _doubles(line)}
    holders = Counter(word for line in lines[: len(values)] for word in set(line) - _SMALL_WORDS)
    places, spans = [token.span(1) for token in _TOKEN.finditer(text)], [(0, 0)]
    for start, length in sorted(doubles):
        words = _words(" ".join(tokens[start : start + length]))
        is_the_tables = tuple(words) in in_values or all(holders[word] > 1 for word in words)
        if places[start][0] >= spans[-1][1] and not is_the_tables:
            spans.append((places[start][0], places[start + 2 * length - 1][1]))
    return spans[1:]


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _doubles(tokens: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of each run of tokens that comes again at once."""
    lower = list(map(str.lower, tokens))
    latest: dict[str, int] = {}
    for place, token in enumerate(lower):
        if token in latest and place - latest[token] <= _LONGEST:
            for length in range(1, min(_LONGEST, place) + 1):
                if lower[place - length : place] == lower[place : place + length]:
                    yield place - length, length
        latest[token] = place


def _is_usual(tokens: list[str], start: int, length: int) -> bool:
    """Tell whether the repeat is one that a careful writer makes too. Many languages of Asia double their words."""
    first, second = tokens[start : start + length], tokens[start + length : start + 2 * length]
    if not all(map(_WORD.search, first)) or beyond_alphabets(" ".join(first)):
        return True
    if length > 1:
        return not _LINKS.isdisjoint(first) or (length == 2 and "and" in first and _goes_on(tokens, start))
    word = first[0].lower()
    is_inches = word == "in" and start > 0 and tokens[start - 1][-1].isdigit()
    return word in _USUAL or is_inches or (first != second and word not in _SMALL_WORDS)  # "Will will"


def _goes_on(tokens: list[str], start: int) -> bool:
    """Tell whether two words twice running are part of a phrase such as "again and again and again"."""
    return tokens[start + 4 : start + 5] == [tokens[start]] or (start > 0 and tokens[start - 1] == tokens[start + 1])
