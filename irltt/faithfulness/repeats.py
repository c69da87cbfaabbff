"""Cut a text into sentences, and tell whether it loops. A whole value of the table counts as one word."""

import re
from collections import Counter
from operator import eq

from irltt.faithfulness.matching import mentions
from irltt.faithfulness.scripts import CLUSTER, UNSPACED, beyond_alphabets, is_unspaced, pattern
from irltt.faithfulness.terms import ngrams
from irltt.tables.example import Table

# The marks of Chinese, Japanese, Arabic, Urdu, the Indian scripts, Burmese and Khmer need no space after them.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?](?:\s+|$)|[。！？؟۔।॥။។]\s*")
_WORD = re.compile(r"\w+")
_CLUSTER_OR_WORD = rf"{CLUSTER}|[\w--{UNSPACED}]+"

# A phrase of so many words is a loop if it comes so many times: anywhere, or one time straight after another.
_ANYWHERE, _RUNNING = {4: 3, 8: 2}, {1: 3}
# The same for the characters of a script without spaces, where about three make a word.
_ANYWHERE_UNSPACED = {12: 3, 24: 2}
_RUNNING_UNSPACED = {1: 4} | dict.fromkeys(range(2, 7), 3) | dict.fromkeys(range(7, 24), 2)


def with_values_joined(table: Table, text: str) -> str:
    """Turn each mention of a value into one word, so that a full stop inside a value does not end a sentence."""
    letters = list(text)
    spans = {span for mention in mentions(table, text) for span in mention.spans}
    for start, end in spans:
        letters[start:end] = re.sub(r"\W", "_", text[start:end])
    if beyond_alphabets(text):
        # Each character of a script without spaces would be a word of its own, so its code stands in for it.
        for start, end in spans:
            if pattern(UNSPACED).search(text, start, end):
                letters[start:end] = [f"u{ord(sign):x}" for sign in text[start:end]]
                letters[end - 1] += "-v-"  # a value is worth two characters
    return "".join(letters)


def sentences(text: str) -> list[str]:
    parts = (part.rstrip(".!?") for part in _SENTENCE_END.split(text))
    return [part for part in parts if part.strip()]


def loops(table: Table, text: str) -> bool:
    """Tell whether the text repeats itself.

    It does if it has a sentence twice, a word three times running, four words three times, or eight words twice. A
    text without spaces between its words is held to like limits, counted in characters.
    """
    joined = with_values_joined(table, text)
    unspaced = is_unspaced(text)
    word = pattern(_CLUSTER_OR_WORD if unspaced else r"\w+") if beyond_alphabets(text) else _WORD
    anywhere, running = (_ANYWHERE_UNSPACED, _RUNNING_UNSPACED) if unspaced else (_ANYWHERE, _RUNNING)
    said = Counter(" ".join(sentence.lower().split()) for sentence in sentences(joined))
    twice = (sentence for sentence, count in said.items() if count > 1)
    words = word.findall(joined.lower())
    return (
        any(len(word.findall(sentence)) > 3 if unspaced else " " in sentence for sentence in twice)
        or any(_runs(words, length, times) for length, times in running.items())
        or any(max(ngrams(words, length).values(), default=0) >= times for length, times in anywhere.items())
    )


def _runs(words: list[str], length: int, times: int) -> bool:
    """Tell whether a phrase of `length` words comes `times` times running."""
    same_as_later = bytes(map(eq, words, words[length:]))
    return b"\1" * (length * (times - 1)) in same_as_later
