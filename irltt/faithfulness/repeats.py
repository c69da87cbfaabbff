"""Tell whether a text loops. A whole value of the table counts as one word."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import eq
from typing import Any

from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.scripts import CLUSTER, UNSPACED, beyond_alphabets, is_unspaced, pattern
from irltt.faithfulness.search import Span
from irltt.faithfulness.sentences import sentence_spans
from irltt.faithfulness.terms import ngrams
from irltt.faithfulness.typed.hours import WEEKDAYS
from irltt.tables.example import Table

_WORD, _NOT_A_LETTER = re.compile(r"\w+"), re.compile(r"\W")
_TO_WORDS = "".join(_NOT_A_LETTER.sub(" ", chr(code).lower()) for code in range(128))  # quicker for ASCII than `_WORD`
_CLUSTER_OR_WORD = rf"{CLUSTER}|[\w--{UNSPACED}]+"

# A phrase of so many words is a loop if it comes so many times: anywhere, or one time straight after another.
_ANYWHERE, _RUNNING = {4: 3, 8: 2}, {1: 3}
_MOST_PHRASES = 50  # that are looked at; those of a loop are among the most frequent
# The same for the characters of a script without spaces, where about three make a word.
_ANYWHERE_UNSPACED = {12: 3, 24: 2}
_RUNNING_UNSPACED = {1: 4} | dict.fromkeys(range(2, 7), 3) | dict.fromkeys(range(7, 24), 2)


def _joined_letters(found: list[Mention], text: str) -> Sequence[str]:
    """Give what stands for each character once each mention is one word, in which no full stop ends a sentence."""
    spans = {span for mention in found for span in mention.spans}
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if end > done and not (value := text[max(start, done) : end]).isalnum():
            pieces += text[done:start], _NOT_A_LETTER.sub("_", value)
            done = end
    joined = "".join(pieces) + text[done:]
    if not beyond_alphabets(text):
        return joined
    # Each character of a script without spaces would be a word of its own, so its code stands in for it.
    letters = list(joined)
    for start, end in spans:
        if pattern(UNSPACED).search(text, start, end):
            letters[start:end] = [f"u{ord(sign):x}" for sign in text[start:end]]
            letters[end - 1] += "-v-"  # a value is worth two characters
    return letters


def loops(table: Table, text: str) -> bool:
    """Tell whether the text repeats itself.

    It does if it has a sentence twice, a word three times running, four words three times, or eight words twice. A
    text without spaces between its words is held to like limits, counted in characters. Parallel sentences,
    each with a value of its own, may share their words.
    """
    return find_loop(mentions(table, text), text) is not None


def find_loop(found: list[Mention], text: str) -> Span | None:
    """Return the last place of the words that make a text loop, given the mentions of its table's values."""
    letters, unspaced = _joined_letters(found, text), is_unspaced(text)
    word = pattern(_CLUSTER_OR_WORD if unspaced else r"\w+") if beyond_alphabets(text) else _WORD
    joined = letters if isinstance(letters, str) else "".join(letters)

    def is_parallel(phrase: Sequence[str]) -> bool:
        values = ("".join(letters[start:end]) for mention in found for start, end in mention.spans)
        return _has_news_each_time(phrase, joined, word, {*WEEKDAYS, *_lower(word.findall(" ".join(values)))})

    if (repeated := _repeated_words(joined, word, unspaced, is_parallel)) is None:
        return None
    matches = list(word.finditer(joined))
    before = f" {' '.join(match[0].lower() for match in matches)} ".rpartition(f" {' '.join(repeated)} ")[0]
    first, ends = before.count(" "), list(accumulate(map(len, letters)))
    return bisect_right(ends, matches[first].start()), bisect_left(ends, matches[first + len(repeated) - 1].end()) + 1


def _repeated_words(
    joined: str, word: Any, unspaced: bool, is_parallel: Callable[[Sequence[str]], bool]
) -> Sequence[str] | None:
    said: set[str] = set()
    for sentence in (joined[start:end].rstrip(".!?") for start, end in sentence_spans(joined)):
        plain = " ".join(sentence.lower().split())
        if plain in said and (len(word.findall(plain)) > 3 if unspaced else " " in plain):
            return _lower(word.findall(sentence))
        said.add(plain)
    words = joined.translate(_TO_WORDS).split() if joined.isascii() and word is _WORD else _lower(word.findall(joined))
    again = len(words) - len(set(words))  # a phrase that is longer than this cannot come twice
    for length, times in (_RUNNING_UNSPACED if unspaced else _RUNNING).items():
        if length <= again and (start := _same_as_later(words, length).find(b"\1" * length * (times - 1))) >= 0:
            return words[start : start + length * times]
    if len(set(zip(words, words[1:], words[2:], words[3:], strict=False))) >= len(words) - 3:
        return None  # no four words come twice, so no longer phrase does
    for length, times in (_ANYWHERE_UNSPACED if unspaced else _ANYWHERE).items():
        for phrase, count in ngrams(words, length).most_common(_MOST_PHRASES) if length <= again else ():
            if count >= times and not is_parallel(phrase):
                return phrase
    return None


def _has_news_each_time(phrase: Sequence[str], joined: str, word: Any, values: set[str]) -> bool:
    """Tell whether the phrase always comes with one of the `values` that it has not come with before."""
    matches = list(word.finditer(joined))
    words, length = [match[0].lower() for match in matches], len(phrase)
    starts = [at for at, first in enumerate(words) if first == phrase[0] and words[at : at + length] == list(phrase)]
    left = set(values)
    for start, end in _surroundings([(matches[at].start(), matches[at + length - 1].end()) for at in starts], joined):
        if left.isdisjoint(own := _lower(word.findall(joined[start:end]))):
            return False
        left.difference_update(own)
    return True


def _surroundings(places: list[Span], joined: str) -> Iterator[Span]:
    """Yield the sentence of each place. Two places in one sentence share it out, at a comma if there is one."""
    ends = [0, *(end for _, end in sentence_spans(joined)), len(joined)]
    cuts = [0, *(_cut(joined, ends, end, start) for (_, end), (start, _) in pairwise(places)), len(joined)]
    for (start, end), (earliest, latest) in zip(places, pairwise(cuts), strict=True):
        yield max(earliest, ends[bisect_right(ends, start) - 1]), min(latest, ends[bisect_left(ends, end)])


def _cut(joined: str, ends: list[int], start: int, end: int) -> int:
    if (sentence_end := ends[bisect_right(ends, end) - 1]) >= start:
        return sentence_end
    return next((at for mark in (";", ",", " and ") if (at := joined.find(mark, start, end)) >= 0), end)


def _lower(words: list[str]) -> list[str]:
    return list(map(str.lower, words))


def _same_as_later(words: list[str], distance: int) -> bytes:
    """Mark with a 1 each word that comes again `distance` words later."""
    return bytes(map(eq, words, words[distance:]))
