"""Find the markers of a numbered list, which count the items and state nothing."""

import re
import unicodedata

_HINT = re.compile(r"[\n\u20e3①❶➀➊]|1[.)\]]\W")
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii".split()
_ORDINAL = rf"\d\d?|{'|'.join(_ROMAN[::-1])}|[a-z]"
_LABEL = r"(?:step|tip|reason|point|feature|highlight|no\.)[ ]|\#"
_SYMBOL = r"\d\ufe0f?\u20e3|[①-⒛❶-➓🔟]"
_AT_A_LINES_START = rf"""
    ^[ \t>*_\#•-]{{0,12}}
    (?P<marker> (?P<symbol>{_SYMBOL})
      | (?:{_LABEL}|[(\[（])? (?P<ordinal>{_ORDINAL})
        (?: [*_]{{0,2}} (?: [.):\]/]{{1,2}} | [ ][-–—] | (?<=\#\d) ) (?=[*_]{{0,2}}[ \t]+\S)
          | [、）] | (?<=\d)[.)](?=[a-z]{{2}}) ) )
"""
# Within a line, the 2 of "Bedrooms: 1. Baths: 2." is no marker, so only the first may follow a colon.
_WITHIN_A_LINE = rf"""
    (?: (?<=[.!?;][ ]) | (?<=:[ ])(?=\(?1\D|\D) | (?:(?<=,[ ])|(?<=\band[ ]))(?=\(?\d\)) )
    (?P<inner> (?P<inner_symbol>{_SYMBOL}) | [(\[]?(?P<inner_ordinal>\d\d?)[.)\]](?=[ ]\S) )
"""
_MARKER = f"(?imx){_AT_A_LINES_START}|{_WITHIN_A_LINE}"


def without_markers(text: str) -> str:
    """Put spaces in the place of each marker. Markers count up from one, which "1. FC Köln" alone does not.

    Example:
        >>> without_markers("1. Oak. 2. Red."), without_markers("1. FC Köln won.")
        ('   Oak.    Red.', '1. FC Köln won.')
    """
    if not _HINT.search(text):
        return text
    for match in _counting_up(list(re.finditer(_MARKER, text))):
        start, end = match.span("marker" if match["marker"] else "inner")
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def _counting_up(matches: list[re.Match[str]]) -> list[re.Match[str]]:
    counted, reached = [], {0}
    for match in matches:
        if places := {place for place in _places(match) if place - 1 in reached}:
            counted.append(match)
            reached |= places
    return counted if 2 in reached else list(filter(_needs_no_second, counted))


def _needs_no_second(match: re.Match[str]) -> bool:
    return bool(match["symbol"]) or (match.start() > 0 and match["marker"] in ("1.", "1)", "(1)"))


def _places(match: re.Match[str]) -> list[int]:
    """Return the places in a list that a marker may stand for: "i" is the first or the ninth."""
    if symbol := match["symbol"] or match["inner_symbol"]:
        return [int(unicodedata.numeric(symbol[0], 10))]
    ordinal = (match["ordinal"] or match["inner_ordinal"]).lower()
    if ordinal.isdecimal():
        return [int(ordinal)]
    as_letter = [ord(ordinal) - ord("a") + 1] if len(ordinal) == 1 else []
    return as_letter + ([_ROMAN.index(ordinal) + 1] if ordinal in _ROMAN else [])
