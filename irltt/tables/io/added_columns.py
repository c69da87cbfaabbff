"""Name the columns that irltt adds to a sheet, and tell them from a user's columns of the same names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from irltt.tables.io.fingerprints import FINGERPRINT

GENERATED_TEXT = "generated_text"
CHECK_COLUMNS = ("missing", "unsupported", "problems", "error")
JUDGE_COLUMNS = ("doubtful", "support", "coverage", "verdict")
REVIEW_COLUMNS = REPAIRS, APPROVED, DRAFT = "repairs", "approved", "draft"

_ADDED = (GENERATED_TEXT, *CHECK_COLUMNS)
_PREFIX = "irltt_"
_TELLING = ("problems", _PREFIX + "problems", DRAFT, _PREFIX + DRAFT)  # records without any are spared a closer look
_PROBLEMS = ("empty", "cut_off", "loops", "stutter")  # what `check_text` reports under "problems"


def names_to_add(names: Sequence[str], added: dict[str, int]) -> dict[str, str]:
    """Give the name for each added column. If the user has a column of one of the names, its group gets a prefix."""

    def prefix_of(group: Sequence[str]) -> str:
        if known := [key for key in group if key in added]:
            return names[added[known[0]]].removesuffix(known[0])
        return _PREFIX if any(name in names for name in group) else ""

    chosen = {key: prefix_of(group) + key for group in (_ADDED, JUDGE_COLUMNS, REVIEW_COLUMNS) for key in group}
    return chosen | ({REPAIRS: _PREFIX + REPAIRS} if REPAIRS in names else {})  # the user may have added it since


def find_added(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, int]:
    """Give the position of each column that irltt added, judging by the names and by the first `rows`."""
    positions = {name: position for position, name in enumerate(names)}  # of two with one name, the last was added
    judged = _judges_columns(positions, rows := list(rows))
    has_drafts = _PREFIX + DRAFT in positions or any(map(FINGERPRINT.fullmatch, _drafts(positions, rows)))
    checks = _check_columns(positions, rows, bool(judged), has_drafts)
    # If every description was kept, there is no fingerprint. A user's own empty columns stand before irltt's.
    is_behind = checks and min(positions.get(APPROVED, -1), positions.get(DRAFT, -1)) > min(checks.values())
    if has_drafts or (is_behind and not _drafts(positions, rows)):
        return checks | judged | _review_columns(positions, bool(judged))
    return checks | judged


def added_to_records(records: Sequence[Mapping[Any, Any]]) -> dict[str, str]:
    """Give the name of each column that irltt added to the sheet that these records were made of."""
    if all(record.keys().isdisjoint(_TELLING) for record in records):
        return {}
    names = list(dict.fromkeys(name for record in records for name in record))
    found = find_added(list(map(str, names)), ([record.get(name) for name in names] for record in records))
    return {key: names[column] for key, column in found.items()}


def shows_generating(cells: Sequence[Any], added: Mapping[str, int]) -> bool:
    """Tell whether a row's findings are from `irltt generate`. `irltt check` names a column or quotes its words."""
    said = {key: cells[column] for key, column in added.items() if isinstance(cells[column], str) and cells[column]}
    return "error" in said or ": " not in said.get("missing", ": ") or '"' not in said.get("unsupported", '"')


def _check_columns(positions: dict[str, int], rows: list[Sequence[Any]], judged: bool, drafted: bool) -> dict[str, int]:
    for prefix in (_PREFIX, ""):
        found = {key: positions[prefix + key] for key in _ADDED if prefix + key in positions}
        is_whole = all(key in found for key in CHECK_COLUMNS[:3])
        # The user may have deleted all but one. A lone "problems" or "error" is more likely their own.
        is_telling = bool(found) and (bool(prefix) or not found.keys() <= {"problems", "error"})
        is_vouched_for = ((judged or drafted) and len(found) > 1) or (drafted and is_telling)
        if is_vouched_for or (is_whole and (prefix or _look_added(found, rows))):
            return found
    return {}


def _drafts(positions: dict[str, int], rows: list[Sequence[Any]]) -> list[str]:
    cells = _cells(rows, positions[DRAFT]) if DRAFT in positions else []
    return [text for cell in cells if (text := str(cell).strip()) not in ("", "None", "nan")]


def _review_columns(positions: dict[str, int], judged: bool) -> dict[str, int]:
    """Where `draft` has the prefix, the names without it are the user's. `repairs` comes only with a judge."""
    plain = () if _PREFIX + DRAFT in positions else (APPROVED, DRAFT, *[REPAIRS] * judged)
    found = {key: positions[key] for key in plain if key in positions}
    return found | {key: positions[_PREFIX + key] for key in REVIEW_COLUMNS if _PREFIX + key in positions}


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
    if said := [str(cell) for cell in cells if cell and str(cell) != "nan"]:
        kinds = {part.partition(': "')[0] for cell in said for part in cell.split("; ")}
        return any(problem in kinds or any(repr(problem) in cell for cell in said) for problem in _PROBLEMS)
    return "error" in found or [] in cells
