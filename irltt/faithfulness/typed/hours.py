"""Read opening hours, such as `Mo-Fr 09:00-17:00`, and find them in a text that says "weekdays from 9 am to 5 pm"."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from irltt.faithfulness.numerals import NUMBER_WORDS
from irltt.faithfulness.search import Span, search_in
from irltt.tables.example import Slot
from irltt.tables.linearize import column_words

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()

_NOON, _DAY = 12 * 60, 24 * 60
_REACH = 6  # times that may stand between an opening and its closing
_IN_WORDS = "|".join(word for word, number in NUMBER_WORDS.items() if 1 <= number <= 12)
_CLOCK = rf"""(?ix) (?<![\w$£€]) (?<!\d[:.,])
    (?: (?:12(?::00)?\s)? (?P<named>noon|midday|midnight)
      | (?: (?P<hour>2[0-4]|[01]?\d) (?: (?P<mark>[:.h]?) (?P<minute>[0-5]\d|(?<=:)0) (?::00)? )? (?P<h>h)?
          | (?P<word>{_IN_WORDS}) )
        (?P<oclock>\so['’]clock)?
        (?: \s?(?P<half>[ap])\.?m | \s(?:in\sthe|at)\s(?P<part>morning|afternoon|evening|night) )?
    ) (?!\w|[:.,]\d)"""
_HINT = re.compile(r"(?i)[\dmnth.]\s?(?:[-–—~]|to\b|till?\b|until\b)\s?(?:\d|noon|mid)")
_TO = re.compile(r"(?i)\.?\s?(?:[-–—~]|to|till?|until|through)\s?")
_BETWEEN = re.compile(r"(?i)between\s$")
_CLOSES = re.compile(r"(?i)\b(?:clos|shut|end|finish|until|till)\w*(?:\s[a-z]+){0,3}\s$")
_AT = re.compile(r"(?i)\b(?:at|from|until|till)\s$")
_COUNTS_NOTHING = re.compile(
    r"(?i)\s*(?:$|[^\w\s%°])|\s(?:on|and|or|but|from|every|each|daily|seven|with|all|week\w+|\w+days?)\b"
)
_ALL_DAY = re.compile(r"(?i)\b(?:24/7|(?:24|twenty-four)[\s-]?h(?:ours?|rs)?|a?round[\s-]the[\s-]clock|all\sday)\b")
_HOLDS_HOURS = re.compile(rf"\bopen|^(?:(?:business|store|shop|office|work\w*) )?hours\b|{'|'.join(WEEKDAYS)}")
_FILLERS = frozenset("open daily every day from to and h hrs uhr".split())


class Clock(NamedTuple):
    """A time of day, as the minutes after midnight that it may mean. A bare "5" is not `sure` to be one."""

    minutes: tuple[int, ...]
    sure: bool
    start: int
    end: int


class Period(NamedTuple):
    """The times between which a place is open."""

    opens: int
    closes: frozenset[int]  # 9:00-5:00 may end in the afternoon


class Hours(NamedTuple):
    """The periods in a cell, and the spellings of each day that it names."""

    periods: tuple[Period, ...]
    days: tuple[frozenset[str], ...]


def hours_of(slot: Slot) -> Hours | None:
    """Read a slot that holds nothing but periods of the day, and perhaps days of the week."""
    return _read_hours(slot["slot"], slot["value"]) if len(slot["value"]) < 200 else None


@lru_cache(maxsize=2**14)
def _read_hours(name: str, value: str) -> Hours | None:
    if not _HINT.search(value):
        return None
    ranges = _ranges(value, _clocks(value))
    if not ranges or not (all(a.sure or b.sure for a, b in ranges) or _HOLDS_HOURS.search(column_words(name))):
        return None
    for first, last in ranges[::-1]:
        value = f"{value[: first.start]} {value[last.end :]}"
    days = {word: _weekday(word) for word in re.findall(r"\w+", value.lower()) if word not in _FILLERS}
    if not all(days.values()):
        return None
    spellings = (_spellings(day, set(days.values())) | {word} for word, day in days.items())
    return Hours(tuple(_period(*each) for each in ranges), tuple(spellings))


def _weekday(word: str) -> str:
    return next((day for day in WEEKDAYS if len(word) > 1 and f"{day}s".startswith(word)), "")


def _spellings(day: str, named: set[str]) -> frozenset[str]:
    groups = {"weekday": {"monday", "friday"}, "weekend": {"saturday", "sunday"}}
    words = [day, *(group for group, ends in groups.items() if day in ends and ends <= named)]
    return frozenset([day[:3], *words, *(f"{word}s" for word in words)])


def _period(first: Clock, last: Clock) -> Period:
    """A cell is on the 24-hour clock, unless it is plainly not, as "1-5pm" and "9-5" are."""
    opens = first.minutes[0]
    if len(last.minutes) == 1 and not first.sure:
        opens = max((each for each in first.minutes if each < last.minutes[0]), default=opens)
    may_be_later = last.minutes[0] <= opens < last.minutes[-1]
    return Period(opens, frozenset(last.minutes if may_be_later else last.minutes[:1]))


@lru_cache(maxsize=256)
def _clocks(text: str) -> list[Clock]:
    return [clock for match in re.finditer(_CLOCK, text) if (clock := _read_clock(match))]


def _read_clock(match: re.Match[str]) -> Clock | None:
    if match["named"]:
        return Clock((0 if match["named"].lower() == "midnight" else _NOON,), True, *match.span())
    hour = int(match["hour"]) if match["hour"] else NUMBER_WORDS.get(match["word"].lower(), 0)
    minutes, half = (hour * 60 + int(match["minute"] or 0)) % _DAY, (match["half"] or match["part"] or "").lower()
    if half and hour <= 12:
        is_early = half in ("a", "morning") or (half == "night" and hour % 12 < 5)
        return Clock((minutes % _NOON + _NOON * (not is_early),), True, *match.span())
    if match["minute"] and not match["mark"] and len(match["hour"]) == 1:  # 900 is a number, but 0900 may be a time
        return None
    is_on_24_hours = hour > 12 or match[0].startswith("0") or match["minute"] == "0"
    sure = match["mark"] in (":", "h") or bool(half or match["oclock"])
    return Clock((minutes,) if is_on_24_hours else (minutes, (minutes + _NOON) % _DAY), sure, *match.span())


def _ranges(text: str, clocks: list[Clock]) -> list[tuple[Clock, Clock]]:
    return [(first, last) for first, last in pairwise(clocks) if _is_a_range(text, first, last)]


def _is_a_range(text: str, first: Clock, last: Clock) -> bool:
    gap = text[first.end : last.start]
    is_joined = _TO.fullmatch(gap) or (gap.lstrip(".") == " and " and _follows(_BETWEEN, text, first))
    return bool(is_joined and (first.sure or last.sure or _COUNTS_NOTHING.match(text, last.end)))


def _follows(words: re.Pattern[str], text: str, clock: Clock) -> bool:
    return bool(words.search(text, max(0, clock.start - 40), clock.start))


def find_hours(hours: Hours, text: str) -> list[Span]:
    """Return the places where the text gives the periods, if it gives them all and names their days."""
    found = [list(_find_period(period, text)) for period in hours.periods]
    is_whole = all(found) and all(map(search_in(text).find_any, hours.days))
    return sorted({span for spans in found for span in spans}) if is_whole else []


def vouched_by(hours: Hours, text: str) -> list[Span]:
    """Return the places of the times and days that agree with the cell, even if the text has only some of them."""
    ends = {minutes for period in hours.periods for minutes in (period.opens, *period.closes)}
    spans = [(each.start, each.end) for each in _clocks(text) if each.sure and not ends.isdisjoint(each.minutes)]
    spans += [span for period in hours.periods for span in _find_period(period, text)]
    return spans + [span for day in hours.days for span in search_in(text).find_any(day)]


def _find_period(period: Period, text: str) -> Iterator[Span]:
    if period.opens == 0 and period.closes & {0, _DAY - 1}:
        yield from (match.span() for match in _ALL_DAY.finditer(text))
    for first, last, is_a_range in _openings_and_closings(text):
        if period.opens in first.minutes and not period.closes.isdisjoint(last.minutes):
            yield from [(first.start, last.end)] if is_a_range else [(first.start, first.end), (last.start, last.end)]


@lru_cache(maxsize=256)
def _openings_and_closings(text: str) -> list[tuple[Clock, Clock, bool]]:
    """Pair the ends of each range, and each time after a word such as "closes" with the openings around it."""
    ranges = _ranges(text, _clocks(text))
    firsts, lasts = {first for first, _ in ranges}, {last for _, last in ranges}
    clocks = [each for each in _clocks(text) if each not in lasts and (each in firsts or _stands_alone(text, each))]
    closings = {each for each in clocks if each not in firsts and _follows(_CLOSES, text, each)}
    pairs = [(first, last, True) for first, last in ranges]
    for at, last in enumerate(clocks):
        around = clocks[max(0, at - _REACH) : at + 2] if last in closings else []
        pairs += [(first, last, False) for first in around if first not in closings]
    return pairs


def _stands_alone(text: str, clock: Clock) -> bool:
    return clock.sure or (_follows(_AT, text, clock) and bool(_COUNTS_NOTHING.match(text, clock.end)))
