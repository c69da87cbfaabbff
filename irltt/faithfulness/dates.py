"""The spellings of dates and times, as patterns for `terms.py`, and the keys that they are read into."""

import re

from irltt.faithfulness.numerals import HAN_DIGIT, read_han_numeral
from irltt.faithfulness.scripts import fold

MONTHS = "january february march april may june july august september october november december".split()
_MONTHS_BY_START = {name[:3]: name for name in MONTHS}
MONTH_START = "|".join(_MONTHS_BY_START)
ORDINAL = r"(?:st|nd|rd|th)?"

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_NO_MONTH = r"(?:1[3-9]|[23]\d)"  # 20-30-2000 is a part's number, and no date
_GAP = r"[\s,./_-]{1,4}"
# A group's name is y, m or d, for the part of the date that it holds, and a digit.
DATE = rf"""
      (?P<iso>(?P<y1>\d{{4}})(?P<s1>[-/.])(?P<m1>1[0-2]|0?[1-9])(?P=s1)(?P<d1>{_DAY}))(?!\d)
    | (?!{_NO_MONTH}[-/.]{_NO_MONTH})(?P<digits>(?P<a>{_DAY})(?P<s2>[-/.])(?P<b>{_DAY})(?P=s2)(?P<y2>\d{{4}}))(?!\d)
    | (?P<dmy>(?P<d3>{_DAY}){ORDINAL}{_GAP}(?:of\s)?(?P<m3>{_MONTH})(?![a-z])
        (?:{_GAP}(?:of\s|in\s)?(?P<y3>\d{{4}})(?!\d))?)
    | (?P<mdy>(?P<m4>{_MONTH}){_GAP}(?:the\s)?(?P<d4>{_DAY}){ORDINAL}(?![^\W_]|[.,]\d(?!\d{{3}}\b))
        (?:{_GAP}(?:of\s|in\s)?(?P<y4>\d{{4}})(?!\d))?)
    | (?P<my>(?P<m5>{_MONTH}){_GAP}(?:of\s)?(?P<y5>\d{{4}}))(?!\d)
"""
# A month as a spreadsheet shows it: 2024-03, 03/2024 or Mar-24.
LOOSE_MONTH = rf"""
    (?P<month>
        (?P<y6>(?:1[5-9]|20)\d\d)[-/](?P<m6>1[0-2]|0[1-9])
      | (?P<m7>1[0-2]|0?[1-9])/(?P<y7>(?:1[5-9]|20)\d\d)
      | (?P<m8>{_MONTH})-(?P<y8>\d\d)
    )(?![^\W_]|[-/.,]\s?\d)
"""
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}  # Japan's, by the year before the first
_HAN_COUNT = "[二三四五六]?十[一二三四五六七八九]?|[一二三四五六七八九]"
_ERA_YEAR = rf"(?P<era>{'|'.join(_ERAS)})(?P<y9>元|\d\d?|{_HAN_COUNT})"
_HAN_MONTH = r"(?P<m9>1[0-2]|0?[1-9]|十[一二]?|[一二三四五六七八九])\s?[月월]"
_HAN_DAY = rf"\s?(?P<d9>{_DAY}|{_HAN_COUNT})\s?[日号號일]"
# 1985年3月15日, 一九八五年三月, 3월 15일 or 昭和60年. Only the `regex` package lets two groups share a name.
HAN_DATE = rf"""
    (?P<han_date>
        (?:{_ERA_YEAR}|(?P<y9>\d{{4}}|{HAN_DIGIT}{{4}}))\s?[年년]\s?{_HAN_MONTH}(?:{_HAN_DAY})?
      | {_HAN_MONTH}{_HAN_DAY}
      | {_ERA_YEAR}(?=年)
    )
"""
TIME = r"""
    (?P<time>
        (?<!\d:)(?P<afternoon>下午|晚上|午後|오후\s?)?(?P<hour>2[0-3]|[01]?\d)
        (?: :(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?(?![:.,]?\d)
          | [時时点點시]\s?(?P<han_minute>[0-5]?\d)[分분]
          | (?=\s?[ap]\.?m\b|[時时点點시](?![間间半간\d])) )
        (?:\s?(?P<half>[ap])\.?m\b)?
    )
"""


def read_date(match: re.Match[str], day_first: bool) -> list[str]:
    """Return a date as year, month and day. In that order, both "March 1932" and "15 March" match within it."""
    groups = match.groupdict()
    found = {name[0]: value for name, value in groups.items() if value and name[-1].isdigit()}
    if groups["digits"]:
        is_day_first = int(match["a"]) > 12 or (day_first and int(match["b"]) <= 12)
        found["d"], found["m"] = (match["a"], match["b"]) if is_day_first else (match["b"], match["a"])
    elif groups.get("han_date"):
        found = {part: read_han_numeral(value.replace("元", "1")) for part, value in found.items()}
        if match["era"]:
            found["y"] = str(_ERAS[match["era"]] + int(found["y"]))
    elif year := groups.get("y8"):
        found["y"] = ("20" if year < "30" else "19") + year  # as Excel reads it
    parts = [found.get("y"), "m" in found and month_key(found["m"]), "d" in found and day_key(found["d"])]
    return [part for part in parts if part]


def month_key(month: str) -> str:
    return MONTHS[int(month) - 1] if month.isdigit() else _MONTHS_BY_START.get(fold(month[:3]), month)


def day_key(day: str) -> str:
    return f"day {int(day)}"


def read_time(match: re.Match[str]) -> str:
    """Return a time on the 24-hour clock, without seconds if they are zero: 09:30:00 and 9:30 am become 9:30."""
    hour, half = int(match["hour"]), "p" if match["afternoon"] else (match["half"] or "").lower()
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    minute = match["minute"] or match["han_minute"] or "0"
    return f"{hour}:{minute:0>2}:{match['second'] or '00'}".removesuffix(":00")
