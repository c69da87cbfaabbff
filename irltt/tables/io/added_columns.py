"""Name the columns that irltt adds to a sheet, and tell them from a user's columns of the same names."""

from collections.abc import Iterable, Sequence
from typing import Any

GENERATED_TEXT = "generated_text"
CHECK_COLUMNS = ("missing", "unsupported", "problems", "error")
JUDGE_COLUMNS = ("doubtful", "support", "coverage", "verdict")

_ADDED = (GENERATED_TEXT, *CHECK_COLUMNS)
_PREFIX = "irltt_"
_PROBLEMS = ("empty", "cut_off", "loops", "stutter")  # what `check_text` reports under "problems"


def names_to_add(names: Sequence[str], added: dict[str, int]) -> dict[str, str]:
    """Give the name for each added column. If the user has a column of one of the names, its group gets a prefix."""

    def prefix_of(group: Sequence[str]) -> str:
        if known := [key for key in group if key in added]:
            return names[added[known[0]]].removesuffix(known[0])
        return _PREFIX if any(name in names for name in group) else ""

    return {key: prefix_of(group) + key for group in (_ADDED, JUDGE_COLUMNS) for key in group}


def find_added(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, int]:
    """Give the position of each column that irltt added, judging by the names and by the first `rows`."""
    positions = {name: position for position, name in enumerate(names)}  # of two with one name, the last was added
    judged = _judges_columns(positions, rows := list(rows))
    for prefix in (_PREFIX, ""):
        found = {key: positions[prefix + key] for key in _ADDED if prefix + key in positions}
        is_whole = all(key in found for key in CHECK_COLUMNS[:3])
        if (judged and len(found) > 1) or (is_whole and (prefix or _look_added(found, rows))):
            return found | judged
    return judged


def _judges_columns(positions: dict[str, int], rows: list[Sequence[Any]]) -> dict[str, int]:
    """A shop may have a "support" or a "coverage" of its own, so these count only beside the judge's other columns."""
    for prefix in (_PREFIX, ""):
        found = {key: positions[prefix + key] for key in JUDGE_COLUMNS if prefix + key in positions}
        verdicts = {str(cell) for cell in _cells(rows, found["verdict"]) if cell} if "verdict" in found else set()
        has_verdicts = verdicts and verdicts <= {"ready", "review"}
        if len(found) > 1 and (prefix or "doubtful" in found or has_verdicts):
            return found
    return {}


def _cells(rows: list[Sequence[Any]], column: int) -> list[Any]:
    return [row[column] for row in rows if len(row) > column]


def _look_added(found: dict[str, int], rows: list[Sequence[Any]]) -> bool:
    if GENERATED_TEXT in found:
        return True
    cells = _cells(rows, found["problems"])
    if said := [str(cell) for cell in cells if cell]:
        kinds = {part.partition(': "')[0] for cell in said for part in cell.split("; ")}
        return any(problem in kinds or any(repr(problem) in cell for cell in said) for problem in _PROBLEMS)
    return "error" in found or [] in cells
