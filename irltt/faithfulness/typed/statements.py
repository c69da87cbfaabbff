"""Find where a text answers a column of yes and no. It does so in the column's own words, negated or not."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from irltt.faithfulness.scripts import fold
from irltt.faithfulness.search import Span, search_in
from irltt.faithfulness.typed.answers import is_quality, topic_of
from irltt.faithfulness.typed.negation import clause_before, scope_of

_REACH = 80  # characters on either side of a word of the phrase
_JOINT = r"[\s_-]?"
_OTHERS = r"-?(?:,\s\w+-?){0,3}(?:,?\s(?:and|or|nor|&)\s|/)\w+[\s-]"  # "microwave[, oven and dishwasher ]safe"
_VERB = r"\s(?:is|are|come|comes)(?:\s(?:also|all|\w+ly))?"
_NOT = rf"(?:{_VERB})?(?:\snot|n['’]t|\snever)"
_LINK = r"(?:\s(?:to|for)\s(?:use|put|go|wash))?(?:\s\w+ly)?\s(?:in|on|by|to|for|from|of|with)\s(?:(?:the|an?|your)\s)?"
# A name such as `pets_allowed` is also answered by "allows pets", and by a bare "no pets".
_PROVIDED = "included|allowed|available|provided|permitted|required|needed|offered|supported|enabled"
_DENIED_AFTERWARDS = re.compile(
    rf"""(?ix) less\b | (?:[\s-]?|{_OTHERS})free\b(?!\s(?:of|for|to)\b) | \s?[:?=–—]\s?(?:no|false|none)\b(?![\s-]\w)
    | {_NOT}\s(?:{_PROVIDED})\b | (?:{_VERB})?\s(?:unavailable|forbidden|prohibited|sold\sseparately)\b"""
)
_CONFIRMED_AFTERWARDS = re.compile(rf"(?i)\s?[:?=–—]\s?(?:yes|true)\b|(?:{_VERB})?\s(?:{_PROVIDED})\b")
# A thing is only said to be there after a word such as "has", and not in "near the garden" or "has garden views".
_LAST_GOVERNOR = re.compile(
    r"(?is).*\b(?:(ha(?:s|ve|ving)|with|(?:includ|featur|offer|boast|contain|provid)\w+|is|are|s|plus)"
    r"|near|to|from|for|in|on|at|by|of|as|like|\w+ing(?=\s(?:an?|the)\s))\b"
)
_ENDS_A_NOUN = re.compile(
    r"(?i)\s*(?:$|[^\w\s-])|\s(?:and|n?or|but|with|in|at|on|for|to|that|which|too|either|as|so|here|throughout)\b"
)
_NOT_LITERAL = re.compile(r"(?i)one|zero|(?:no|[01](?:\.0)?)[\s-]?\w")


class Statement(NamedTuple):
    """A place where a text says yes or no. Unless it is `sure`, it counts as a mention but contradicts nothing."""

    says: bool
    sure: bool
    span: Span  # with its negation
    words: Span  # the column's words alone


class _Phrase(NamedTuple):
    pattern: re.Pattern[str]
    anchors: list[frozenset[str]]  # the text must have a term of each of these


@lru_cache(maxsize=256)
def statements(name: str, text: str) -> tuple[Statement, ...]:
    """Return what `text` says about the column `name`.

    Example:
        >>> text = "It is hand-made, but isn't safe in the dishwasher."
        >>> [(each.says, text[slice(*each.span)]) for each in statements("dishwasher_safe", text)]
        [(False, "isn't safe in the dishwasher")]
    """
    if not (phrase := _phrase(name)):
        return ()
    matches = {}
    for start, end in search_in(text).find_rarest(phrase.anchors):
        nearby = phrase.pattern.finditer(text, max(0, start - _REACH), end + _REACH)
        matches |= {match.span(): match for match in nearby if match.start() <= start < match.end()}
    return tuple(statement for span in sorted(matches) for statement in _read(name, matches[span]))


def is_literal(text: str, span: Span) -> bool:
    """Tell whether a value as it stands in the cell may be meant, which it is not in "no lid" or "each one"."""
    return not _NOT_LITERAL.match(text, span[0])


def _read(name: str, match: re.Match[str]) -> Iterator[Statement]:
    text, (start, end) = match.string, match.span()
    marks = {group.partition("_")[0] for group, found in match.groupdict().items() if found is not None}
    denial = _DENIED_AFTERWARDS.match(text, end)
    comment = denial or _CONFIRMED_AFTERWARDS.match(text, end)
    scope = scope_of(text, start, comment.end() if comment else end)
    says = not (bool(scope.negated) ^ bool(denial) ^ ("not" in marks))
    span = scope.start, denial.end() if denial else end
    if scope.negated is None:
        yield from (Statement(answer, False, span, (start, end)) for answer in (True, False))
    elif "bare" in marks:
        yield Statement(says, bool(comment) or (not says and bool(_ENDS_A_NOUN.match(text, end))), span, (start, end))
    else:
        sure = bool(comment) or is_quality(name) or _is_asserted(text, start, end, says)
        yield Statement(says, sure, span, (start, end))


def _is_asserted(text: str, start: int, end: int, says: bool) -> bool:
    governor = _LAST_GOVERNOR.match(clause_before(text, start))
    return bool(_ENDS_A_NOUN.match(text, end)) and (not says or bool(governor and governor[1]))


@lru_cache(maxsize=4096)
def _phrase(name: str) -> _Phrase | None:
    words = topic_of(name).split()
    if not words or len("".join(words)) not in range(2, _REACH // 2):
        return None
    forms = "|".join(_forms(words))
    pattern = re.compile(rf"(?i)(?<![^\W_])(?P<not_prefix>un|non)??(?:{forms})(?=(?:less|free)?(?![^\W_]))")
    needed = words[:-1] if len(words) > 1 and re.fullmatch(f"{_PROVIDED}|free", words[-1]) else words
    return _Phrase(pattern, [_anchors(word, words) for word in needed if word != "in"] or [_anchors(words[0], words)])


def _forms(words: list[str]) -> Iterator[str]:
    """Yield a pattern for each way to say the words. A group `not_…` negates it, and a group `bare` weakens it."""
    *first, last = words
    head, tail = _JOINT.join(map(_spelt, first)), _spelt(last)
    if not first:
        yield tail
        # "Made by hand" for handmade.
        yield from (re.escape(last[cut:]) + _LINK + _spelt(last[:cut]) for cut in range(3, len(last) - 3))
        return
    yield rf"{head}(?:{_JOINT}|{_OTHERS}|{_VERB}\s|(?P<not_inside>{_NOT}\s|[\s-]un)){tail}"
    yield tail + _LINK + head
    if first == ["in"]:
        yield rf"(?P<not_in>out[\s-]of[\s-]){tail}"
    if last == "free":
        yield rf"(?:no|without|zero)\s{head}"
    if re.fullmatch(_PROVIDED, last):
        yield rf"{last[:-2]}(?:e?s?|ing)\s(?:(?:an?|the|any)\s)?{head}"
        yield f"(?P<bare>{head})"


def _spelt(word: str) -> str:
    """Return a pattern for a word or its plural, which may be written in two parts, as "hand-made" and "Wi-Fi" are."""
    stem = _stem(word)
    return _JOINT.join(map(re.escape, stem)) + ("(?:y|ies)" if word[len(stem) :] in ("y", "ies") else "(?:e?s)?")


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:y|ies|(?<!s)s)$", "", word)


def _anchors(word: str, words: list[str]) -> frozenset[str]:
    """List the terms that may hold `word`: itself, its first part, or itself joined to its neighbours."""
    runs = ["".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)]
    stems = [_stem(run) for run in runs if word in run]
    endings = ("", "s", "es", "y", "ies", "less", "free")
    forms = [prefix + stem + ending for stem in stems for prefix in ("", "un", "non") for ending in endings]
    forms += [word[:cut] for cut in range(2, len(word) + 1)] + [word[:cut] + "s" for cut in range(3, len(word))]
    return frozenset(map(fold, forms))
