"""Turn the name of a column of yes and no into patterns for the ways in which a text speaks of it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from irltt.faithfulness.scripts import fold

OTHERS = r"-?(?:,\s\w+-?){0,3}(?:,?\s(?:and|or|nor|&)\s|/)\w+[\s-]"  # "microwave[, oven and dishwasher ]safe"
VERB = r"\s(?:is|are|come|comes)(?:\s(?:also|all|\w+ly))?"
NOT = rf"(?:{VERB})?(?:\snot|n['’]t|\snever)"
# A name such as `pets_allowed` is also answered by "allows pets", and by a bare "no pets".
PROVIDED, DEMANDED = (
    "included|supplied|allowed|available|provided|permitted|offered|supported|enabled|accepted|served",
    "required|needed",
)

_LONGEST = 40  # letters of a name
_JOINT = r"[\s_-]?"
_ARTICLE = r"(?:(?:the|an?|any|some|your)\s)?"
_LINK = rf"(?:\s(?:to|for)\s(?:use|put|go|wash))?(?:\s\w+ly)?\s(?:in|on|by|to|for|from|of|with|around)\s{_ARTICLE}"
_GOES_IN = rf"(?:go(?:es)?|(?:put|pop)\s(?:it|them))\s(?:straight\s)?in(?:to)?\s{_ARTICLE}"
_SYNONYMS = {
    "safe": "safe|proof|friendly|suitable",
    "made": "made|crafted|built|thrown",
    "included": "included|supplied|provided",
    "required": DEMANDED,
    "needed": DEMANDED,
    "out": "out|away",
}
# These say little by themselves: it is "pets" that shows that a text speaks of `suitable_for_pets`.
_GENERAL = re.compile(rf"{PROVIDED}|{DEMANDED}|safe|friendly|suitable|good|ready|compatible|use|for|in|to|of|with")
_ENDINGS = "|s|e|es|ed|ing|er|ly|ally|able|ible|ion|ions|ation".split("|")


class Phrase(NamedTuple):
    """The ways to say a column's words. The pattern's groups `not_…` negate them, and `bare` weakens them."""

    pattern: re.Pattern[str]
    anchors: list[frozenset[str]]  # a text that matches has a term of each of these


@lru_cache(maxsize=4096)
def phrase_of(topic: str) -> Phrase | None:
    words = re.sub(r"(?<=\w{3})(?=(?:made|proof)$)", " ", topic).split()
    if len("".join(words)) not in range(2, _LONGEST):
        return None
    forms = "|".join(_forms(words))
    pattern = re.compile(rf"(?i)(?<![^\W_])(?P<not_prefix>un|non)??(?:{forms})(?=(?:less|free)?(?![^\W_]))")
    needed = [word for word in words if not (_GENERAL.fullmatch(word) or word in ("free", "made", "proof"))]
    return Phrase(pattern, [_anchors(word, words) for word in needed or words[:1]])


@lru_cache(maxsize=4096)
def word_families(topic: str) -> list[frozenset[str]]:
    """Return the forms of each telling word of a topic, such as "folds" and "folding" for "foldable"."""
    words = [word for word in topic.split() if not _GENERAL.fullmatch(word)] if len(topic) < _LONGEST else []
    roots = (re.sub(r"(?<=\w{3})(?:[ai]ble|ing|ed|e|(?<!s)s|y)$", "", word) for word in words)
    return [
        frozenset(fold(stem + ending) for stem in (*_doubled_or_not(root), word) for ending in _ENDINGS)
        for root, word in zip(roots, words, strict=True)
    ]


def _doubled_or_not(root: str) -> tuple[str, ...]:
    """Return the stems of both "dims" and "dimmed"."""
    return root, root[:-1] if root[-2:-1] == root[-1] else root + root[-1]


def _forms(words: list[str]) -> Iterator[str]:
    *first, last = words
    if not first:
        yield _spelt(last)
        return
    head, tail = _JOINT.join(map(_spelt, first)), f"(?:{_SYNONYMS.get(last) or _spelt(last)})"
    yield rf"{head}(?:{_JOINT}|{OTHERS}|{VERB}\s|(?P<not_inside>{NOT}\s|{OTHERS}not\s|[\s-]un)){tail}"
    yield tail + _LINK + head
    yield rf"{head}-,?\s(?:and|or|&)\s\w+?{tail}"  # "wind- and waterproof"
    if first == ["in"]:
        yield rf"(?P<not_in>out[\s-]of[\s-]){tail}"
    if first == ["good", "for"]:
        yield rf"(?:great|ideal|perfect|suitable|suited|good)\s(?:for|to)\s(?:(?:large|big|small|young)\s)?{tail}"
        yield rf"{tail}{_JOINT}friendly"
    if last == "safe":
        yield _GOES_IN + head
    if re.fullmatch(f"{PROVIDED}|{DEMANDED}", last):
        # Not every synonym will do as a verb: in "you provide the bulb", none is included.
        verbs = "|".join(word[:-2] for word in (DEMANDED if last in DEMANDED else last).split("|"))
        comes_with = r"|comes?\swith" * (last == "included")
        yield rf"(?:(?:{verbs})(?:e?s?|ing){comes_with})\s{_ARTICLE}{head}"
        yield f"(?P<bare>{head})"


def _spelt(word: str) -> str:
    """Return a pattern for a word or its plural, which may be written in two parts, as "Wi-Fi" is."""
    stem = _stem(word)
    return _JOINT.join(map(re.escape, stem)) + ("(?:y|ies)" if word[len(stem) :] in ("y", "ies") else "(?:e?s)?")


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:y|ies|(?<!s)s)$", "", word)


def _anchors(word: str, words: list[str]) -> frozenset[str]:
    """List the terms that may hold `word`: itself, its first part, or itself joined to its neighbours."""
    lines = [[*words[:-1], last] for last in _SYNONYMS.get(words[-1], words[-1]).split("|")]
    runs = {"".join(line[start:end]) for line in lines for end in range(len(line) + 1) for start in range(end)}
    own = {word, *(line[-1] for line in lines if word == words[-1])}
    stems = [_stem(run) for run in runs if any(each in run for each in own)]
    endings = ("", "s", "es", "y", "ies", "less", "free")
    forms = [prefix + stem + ending for stem in stems for prefix in ("", "un", "non") for ending in endings]
    forms += [word[:cut] for cut in range(1 if word[0].isdigit() else 2, len(word) + 1)]
    return frozenset(map(fold, forms + [word[:cut] + "s" for cut in range(3, len(word))]))
