"""Find where a text answers a column of yes and no. It does so in the column's own words, negated or not."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from irltt.faithfulness.search import Span, search_in
from irltt.faithfulness.typed.answers import is_quality, topic_of
from irltt.faithfulness.typed.negation import clause_before, is_near_a_denial, scope_of
from irltt.faithfulness.typed.phrases import DEMANDED, NOT, OTHERS, PROVIDED, VERB, phrase_of, word_families

_REACH = 80  # characters on either side of a word of the phrase
_NEAR = 30  # characters between two words of a paraphrase
_LACKS = re.compile(r"(.{3,}?) ?free|(\w{3,})less")
_DENIED_AFTERWARDS = re.compile(
    rf"""(?ix) less\b | (?:[\s-]?|(?P<shared>{OTHERS}))free\b(?!\s(?:of|for|to)\b)
    | \s?[:?=–—(-]?\s?(?:(?:no|n|false|none)\b(?![\s-]\w)|[✗✘✕✖❌])
    | {NOT}\s(?:{PROVIDED})\b | (?:{VERB})?\s(?:unavailable|absent|forbidden|prohibited|sold\sseparately)\b"""
)
_CONFIRMED_AFTERWARDS = re.compile(rf"(?i)\s?[:?=–—]\s?(?:yes|true)\b|(?:{VERB})?\s(?:{PROVIDED})\b")
# A thing is only said to be there after a word such as "has", and not in "near the garden" or "has garden views".
_LAST_GOVERNOR = re.compile(
    r"(?is).*\b(?<!good\s)(?<!great\s)(?<!ideal\s)(?<!perfect\s)"
    r"(?:(ha(?:s|ve|ving)|with|(?:includ|featur|offer|boast|contain|provid|support|accept)\w+|is|are|s|plus"
    r"|offer|accept|takes|serves|(?:good|great|ideal|perfect)\sfor)"
    r"|near|to|from|for|in|on|at|by|of|as|like|\w+ing(?=\s(?:an?|the)\s))\b"
)
_ENDS_A_NOUN = re.compile(
    r"(?i)\s*(?:$|[^\w\s-])|\s(?:and|n?or|but|with|in|at|on|for|to|that|which|too|either|as|so|here|throughout)\b"
)
# A quality before a noun is the table's own in "this waterproof coat", but not in "it fits under a waterproof coat".
_OPENS_THE_SUBJECT = re.compile(
    r"""(?ix) (?: (?: ^ | , | \b(?:is|are|was|s|re|meet) ) \s* (?:(?:an?|the)\s)?
      | \b(?:this|these|our|made\s(?:of|from))\s )
    (?: (?! (?:an?|the|it|its|your|any|with|of|for|to|in|on|under|over|ha[sv]e?)\b ) [\w.-]+ ,? \s ){0,4} $"""
)
_ANOTHER_THING = re.compile(
    r"(?i)\s(?:look|feel|style|charm|effect|appearance|shape|form|curve|version|option|model|alternative)s?\b"
)
_SUITS = re.compile(r"(?i)(?:suitable|ideal|perfect|fine)\sfor\s$")
_NOT_LITERAL = re.compile(r"(?i)one|zero|(?:no|[01](?:\.0)?)[\s-]?\w")


class Statement(NamedTuple):
    """A place where a text says yes or no. Unless it is `sure`, it counts as a mention but contradicts nothing."""

    says: bool
    sure: bool
    span: Span  # with its negation
    words: Span  # the column's words alone


@lru_cache(maxsize=256)
def statements(name: str, text: str) -> tuple[Statement, ...]:
    """Return what `text` says about the column `name`.

    Example:
        >>> text = "It is hand-made, but isn't safe in the dishwasher."
        >>> [(each.says, text[slice(*each.span)]) for each in statements("dishwasher_safe", text)]
        [(False, "isn't safe in the dishwasher")]
    """
    topic = topic_of(name)
    found = _in_own_words(topic, is_quality(name), text, _heads(name))
    if not found and (lacks := _LACKS.fullmatch(topic)):  # "contains gluten" answers `gluten_free`
        for each in _in_own_words(lacks[1] or lacks[2], False, text, _heads(name)):
            if each.sure and (lacks[1] or not each.says):  # a wireless mouse may well have a wire
                found.append(each._replace(says=not each.says))
            else:
                found += [each._replace(says=answer, sure=False) for answer in (True, False)]
    return tuple(found or _paraphrases(topic, text))


def is_literal(text: str, span: Span) -> bool:
    """Tell whether a value as it stands in the cell may be meant, which it is not in "no lid" or "each one"."""
    return not _NOT_LITERAL.match(text, span[0])


@lru_cache(maxsize=4096)
def _heads(name: str) -> re.Pattern[str]:
    """Match a noun after the column's words that names the same thing, as in "valet parking" for `parking.valet`."""
    record = topic_of(name.rstrip(".").rpartition(".")[0]).split()[-1:]
    if record in (["ambience"], ["ambiance"], ["atmosphere"]):
        record = ["ambience", "ambiance", "atmosphere", "vibe", "setting"]
    return re.compile(rf"(?i)\s(?:{'|'.join([*record, 'service'])})s?\b")


def _in_own_words(topic: str, quality: bool, text: str, heads: re.Pattern[str]) -> list[Statement]:
    if not (phrase := phrase_of(topic)):
        return []
    matches: dict[Span, re.Match[str]] = {}
    for start, end in min(map(search_in(text).find_any, phrase.anchors), key=len):
        nearby = phrase.pattern.finditer(text, max(0, start - _REACH), end + _REACH)
        matches |= {match.span(): match for match in nearby if match.start() <= start < match.end()}
    return [statement for span in sorted(matches) for statement in _read(topic, quality, matches[span], heads)]


def _read(topic: str, quality: bool, match: re.Match[str], heads: re.Pattern[str]) -> Iterator[Statement]:
    text, (start, end) = match.string, match.span()
    if not quality and (head := heads.match(text, end)):
        end = head.end()
    marks = {group.partition("_")[0] for group, found in match.groupdict().items() if found is not None}
    denial = _DENIED_AFTERWARDS.match(text, end)
    comment = denial or _CONFIRMED_AFTERWARDS.match(text, end)
    scope = scope_of(text, start, comment.end() if comment else end)
    says = not (bool(scope.negated) ^ bool(denial) ^ ("not" in marks))
    span = scope.start, denial.end() if denial else end
    # "Gluten- and dairy-free" has no gluten, but "vegan and dairy-free" is vegan.
    if scope.negated is None or (denial and denial["shared"] and text[end] != "-"):
        yield from (Statement(answer, False, span, (start, end)) for answer in (True, False))
        return
    if "bare" in marks:  # that batteries are included does not say whether they are needed
        sure = not re.search(DEMANDED, topic) if comment else not says and bool(_ENDS_A_NOUN.match(text, end))
    elif quality:
        sure = bool(comment) or _is_said_of_the_subject(topic, match, says)
    else:
        sure = bool(comment) or _is_said_to_be_there(text, start, end, says)
    yield Statement(says, sure, span, (start, end))


def _is_said_of_the_subject(topic: str, match: re.Match[str], says: bool) -> bool:
    text, (start, end) = match.string, match.span()
    clause = clause_before(text, start)
    if match[0].lower().endswith(topic + "s"):  # "vegans"
        return bool(_SUITS.search(clause))
    if not says or (_ENDS_A_NOUN.match(text, end) and not clause.endswith((" a ", " an "))):
        return True
    return not _ANOTHER_THING.match(text, end) and bool(_OPENS_THE_SUBJECT.search(clause))


def _is_said_to_be_there(text: str, start: int, end: int, says: bool) -> bool:
    governor = _LAST_GOVERNOR.match(clause_before(text, start))
    return bool(_ENDS_A_NOUN.match(text, end)) and (not says or bool(governor and governor[1]))


def _paraphrases(topic: str, text: str) -> Iterator[Statement]:
    """Find the column's telling words in any form and order, as in "wash it in the machine". These are never sure."""
    first, *others = list(map(search_in(text).find_any, word_families(topic))) or [[]]
    for start, end in first:
        nearby = [span for spans in others if (span := _next_to(spans, start))]
        if len(nearby) == len(others):
            span = min([(start, end), *nearby])[0], max([(start, end), *nearby])[1]
            yield Statement(not is_near_a_denial(text, *span), False, span, (start, end))


def _next_to(spans: list[Span], place: int) -> Span | None:
    index = bisect_left(spans, (place - _NEAR, 0))
    return spans[index] if index < len(spans) and spans[index][0] <= place + _NEAR else None
