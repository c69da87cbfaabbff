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
    if added:
        prefix = names[added["problems"]].removesuffix("problems")
    else:
        prefix = _PREFIX if any(name in names for name in _ADDED) else ""
    judges_prefix = _PREFIX if any(name in names for name in JUDGE_COLUMNS) else prefix
    return {key: prefix + key for key in _ADDED} | {key: judges_prefix + key for key in JUDGE_COLUMNS}


def find_added(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, int]:
    """Give the position of each column that irltt added, judging by the names and by the first `rows`."""
    positions = {name: position for position, name in enumerate(names)}  # of two with one name, the last was added
    for prefix in (_PREFIX, ""):
        found = {key: positions[prefix + key] for key in _ADDED if prefix + key in positions}
        if all(key in found for key in CHECK_COLUMNS[:3]):
            found |= _judges_columns(positions)
            if prefix or _look_added(found, rows):
                return found
    return {}


def _judges_columns(positions: dict[str, int]) -> dict[str, int]:
    """A shop may have a "support" or a "coverage" of its own, so these names count only beside "doubtful"."""
    prefix = next((prefix for prefix in (_PREFIX, "") if prefix + JUDGE_COLUMNS[0] in positions), None)
    keys = () if prefix is None else JUDGE_COLUMNS
    return {key: positions[name] for key in keys if (name := f"{prefix}{key}") in positions}


def _look_added(found: dict[str, int], rows: Iterable[Sequence[Any]]) -> bool:
    if GENERATED_TEXT in found or "verdict" in found:
        return True
    cells = [row[found["problems"]] for row in rows if len(row) > found["problems"]]
    if said := [str(cell) for cell in cells if cell]:
        kinds = {part.partition(': "')[0] for cell in said for part in cell.split("; ")}
        return any(problem in kinds or any(repr(problem) in cell for cell in said) for problem in _PROBLEMS)
    return "error" in found or [] in cells
