"""Write a command's results into the user's own sheet, in new columns."""

import html
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from irltt.errors import InputError
from irltt.faithfulness.checks import SENTENCES, Check, Finding
from irltt.sheets.audit import READ_FIRST
from irltt.sheets.changes import facts_in
from irltt.sheets.drafts import State
from irltt.sheets.entries import Entry
from irltt.sheets.fingerprints import FINGERPRINT, digest_of, fingerprint_of
from irltt.sheets.own_columns import (
    APPROVED,
    AUDIT,
    CHECK_COLUMNS,
    DRAFT,
    GENERATED_TEXT,
    JUDGED_COLUMNS,
    REPAIRS,
    REVIEW_COLUMNS,
    STAMP,
)
from irltt.sheets.review import own_fingerprint
from irltt.sheets.saving import WORKBOOKS, in_order, position, save
from irltt.sheets.sheet import Sheet
from irltt.sheets.stamps import Stamp
from irltt.storage.outputs import UNSEALED, Output
from irltt.tables.columns import ALLOWED, REQUIRED, ROLES
from irltt.tables.example import column_key
from irltt.tables.io.formats.csv_files import CsvFile
from irltt.tables.io.formats.edits import Cells, Edits, Value
from irltt.tables.io.formats.items import Row
from irltt.tables.io.formats.workbook import Formatted
from irltt.tables.kinds import is_listed
from irltt.tables.markup import is_html, without_words

Result = dict[str, Any]
Results = Iterable[tuple[Entry, Sequence[Result]]]  # one result for a table, or one for each of its rows

_KINDS = {kind: (kind,) for kind in ("unsupported", *SENTENCES)} | {"missing": ("missing", "misplaced")}  # by column


@dataclass(frozen=True)
class Additions:
    """Says what a command adds to a sheet, besides the findings that need no judge."""

    texts: bool = True  # new texts, with the columns for a person to review them
    only_missing: bool = False  # the texts go into the empty cells of the user's own column of descriptions
    judged: bool = False

    @property
    def keys(self) -> list[str]:
        for_texts = [GENERATED_TEXT, APPROVED, DRAFT, *[REPAIRS, AUDIT] * self.judged] if self.texts else []
        return [*CHECK_COLUMNS, *(JUDGED_COLUMNS if self.judged else ()), *for_texts]


def sheet_output(output: Output, sheet: Sheet) -> Output:
    """A sheet that irltt wrote may hold a review, and so may its copy. Only the same input may then replace that."""
    return replace(output, is_sheet=True, origin=sheet.grid.file.digest if sheet.grid and sheet.own.names else "")


def write_results(output: Output, sheet: Sheet, results: Results, additions: Additions) -> None:
    """Write the user's sheet with the results. The file appears only once it is whole."""
    suffix = output.path.suffix.lower()
    writer = _ResultWriter(sheet, additions, to_workbook=suffix in WORKBOOKS)
    rows = (row for entry, own in results for row in writer.edits(entry, own))
    choice = writer.places[APPROVED] if APPROVED in writer.new else None
    edits = Edits(in_order(sheet, rows), list(writer.new.values()), yes_or_no=choice)
    with output.writing() as partial:
        save(partial, suffix, writer.grid, edits, UNSEALED)


def takes_html(sheet: Sheet) -> bool:
    """Tell whether the column of descriptions is one of HTML, by its name, by the shop, or by the texts in it."""
    if not (sheet.grid and sheet.reference_columns):
        return False
    name, grid = sheet.reference_columns[0], sheet.grid
    if "html" in name or (sheet.form.is_shop and any(is_listed(other, "html_marks") for other in grid.names)):
        return True
    cells = [text for entry in sheet for text in _own_cells(entry, position(grid, name, is_own=False))]
    return 2 * sum(cells) > len(cells)


def _own_cells(entry: Entry, column: int) -> list[bool]:
    """Tell for each of the user's own descriptions whether it is HTML."""
    drafts = [draft.cell for draft in entry.review.drafts]
    return [is_html(text, entry.cells) for row in entry.rows if (text := row.text(column)) and text not in drafts]


def cleared(entry: Entry, sheet: Sheet) -> Iterator[tuple[Row, int, str]]:
    """Give each cell that holds a draft, and what is left in it without that."""
    for taken in entry.review.rows:
        for draft in taken.drafts if taken.row and sheet.grid else ():
            is_beside = draft.column == sheet.own.names.get(GENERATED_TEXT)
            was = taken.stamp.was if taken.stamp and taken.stamp.exact and not draft.is_edited else None
            left = "" if is_beside else without_words(draft.cell, entry.cells) if was is None else was
            yield taken.row, position(sheet.grid, draft.column, is_beside), left  # type: ignore[misc, arg-type]


class _ResultWriter:
    """Turns each table's results into the new cells of its rows."""

    def __init__(self, sheet: Sheet, additions: Additions, to_workbook: bool) -> None:
        assert sheet.grid is not None
        self.sheet, self.grid, self.additions, self._to_workbook = sheet, sheet.grid, additions, to_workbook
        references, keys = sheet.reference_columns, additions.keys
        fills_own = additions.texts and additions.only_missing and bool(references)
        adds_own = (
            additions.texts and not references and not {"text", GENERATED_TEXT} & {*self.grid.names, *sheet.own.names}
        )
        self.new = sheet.own.to_add([key for key in keys if key != GENERATED_TEXT or not fills_own], self.grid.names)
        self.new |= {GENERATED_TEXT: "text"} if adds_own else {}
        self.places = {key: position(self.grid, name) for key, name in sheet.own.names.items()}
        self.places |= {key: column for column, key in enumerate(self.new, self.grid.width)}
        self._is_beside = not (fills_own or adds_own)
        self._text_at = position(self.grid, references[0], False) if fills_own else self.places.get(GENERATED_TEXT, -1)
        self._escapes = fills_own and takes_html(sheet)
        names = {key: name for key, name in (sheet.own.names | self.new).items() if key != STAMP and name != "text"}
        self._blank = Stamp(
            [key if column_key(name) == column_key(key) else f"irltt_{key}" for key, name in names.items()]
        )
        self._blank.roles = {key: value for key in ("text_column", *ROLES) if (value := getattr(sheet.columns, key))}
        self._blank.encoding, self._blank.delimiter = sheet.own.encoding, sheet.own.delimiter
        if isinstance(file := self.grid.file, CsvFile):
            own = file.encoding.replace("ascii", "utf-8")
            self._blank.encoding = sheet.own.encoding or (own if to_workbook or not own.startswith("utf-8") else "")
            self._blank.delimiter = file.delimiter * to_workbook
        self._seal = "" if to_workbook else UNSEALED

    def edits(self, entry: Entry, results: Sequence[Result]) -> Iterator[tuple[int, Cells]]:
        """The findings are all written anew, so no verdict outlives its text."""
        cells: dict[int, dict[int, Value]] = defaultdict(dict)
        lead = next((taken.row for taken in entry.review.rows if taken.stamp and taken.row), entry.rows[0])
        own = dict(zip((row.number for row in (entry.rows if results[1:] else [lead])), results, strict=True))
        findings = [key for key in (*CHECK_COLUMNS, *JUDGED_COLUMNS) if key != "error" or self.additions.texts]
        for row in entry.rows:
            result = own.get(row.number, {})
            cells[row.number] = {self.places[key]: _as_cell(result, key) for key in findings if key in self.places}
        stamp = self._stamp(entry)
        if self._is_new(entry, results[0]):
            self._put_draft(entry, lead, results[0], cells, stamp)
        else:
            self._keep_draft(entry, lead, cells, stamp)
        cells[lead.number][self.places[STAMP]] = stamp.to_cell()
        return iter(sorted(cells.items()))

    def _stamp(self, entry: Entry) -> Stamp:
        stamp = replace(entry.review.stamp or self._blank, added=self._blank.added, roles=self._blank.roles)
        stamp.encoding, stamp.delimiter = self._blank.encoding, self._blank.delimiter
        stamp.seal, self._seal = self._seal, ""
        if entry.example:
            roles = self.sheet.plan.roles if self.sheet.plan else {}
            told = [
                slot for slot in entry.cells if roles.get(column_key(slot["slot"]), REQUIRED) in (REQUIRED, ALLOWED)
            ]
            saved = {} if self._to_workbook else _as_saved_in_csv(entry)
            stamp.facts = facts_in([slot | {"value": saved.get(slot["value"], slot["value"])} for slot in told])
            stamp.allowed = [name for name in stamp.facts if roles.get(name) == ALLOWED]
        return stamp

    def _is_new(self, entry: Entry, result: Result) -> bool:
        """Tell whether the result has a text that the sheet lacks, and refuse one that would replace a person's."""
        if not self.additions.texts or result.get("kept") or "error" in result:
            return False
        if (kept := entry.texts_to_keep(only_missing=False)) and result["text"] not in kept:
            raise InputError(
                f"{entry.place}: has a text that a person reviewed, and it would be lost; name a .jsonl file"
            )
        return not kept

    def _put_draft(
        self, entry: Entry, lead: Row, result: Result, cells: dict[int, dict[int, Value]], stamp: Stamp
    ) -> None:
        """Remove the earlier draft and all that is said of it, and write the new one."""
        for row, column, left in cleared(entry, self.sheet):
            cells[row.number][column] = left
        for row in entry.rows:
            cells[row.number] |= {self.places[key]: "" for key in (*REVIEW_COLUMNS, AUDIT) if key in self.places}
        own, stamp.rejected = cells[lead.number], entry.example.rejected if entry.example else stamp.rejected
        # A description without words may still hold something of the user's, such as a picture in HTML.
        stamp.was = "" if self._is_beside else str(own.get(self._text_at, lead.text(self._text_at)))
        text = stamp.was + (html.escape(result["text"], quote=False) if self._escapes or stamp.was else result["text"])
        own[self._text_at] = own[self.places[DRAFT]] = text
        own |= {self.places[REPAIRS]: "; ".join(result.get(REPAIRS, ()))} if REPAIRS in self.places else {}
        stamp.ready, stamp.sampled = result.get("verdict") == "ready", result.get(AUDIT, 0)
        own |= {self.places[AUDIT]: READ_FIRST} if stamp.sampled else {}
        stamp.draft, stamp.exact, stamp.held = fingerprint_of(text, self._is_beside), digest_of(text), ""
        names = [*self.grid.names, *[""] * (self.grid.width - len(self.grid.names)), *self.new.values()]
        stamp.column = "" if self._is_beside else column_key(names[self._text_at])
        stamp.beside = own_fingerprint(entry.example) if self._is_beside and entry.example else ""

    def _keep_draft(self, entry: Entry, lead: Row, cells: dict[int, dict[int, Value]], stamp: Stamp) -> None:
        """The stamp now has the row's present facts, so an approval of the old ones must be given again."""
        if FINGERPRINT.fullmatch(fingerprint := entry.review.cell(DRAFT)):
            stamp.draft = fingerprint.lower()
        if self.additions.texts:  # the other drafts are new, so the earlier audit is over
            stamp.ready, stamp.sampled = False, 0
            cells[lead.number] |= {self.places[AUDIT]: ""} if AUDIT in self.places else {}
        outdated = [draft for draft in entry.review.drafts if draft.state is State.OUTDATED]
        if entry.example and not any(draft.state is State.DISPUTED for draft in entry.review.drafts):
            stamp.held = digest_of(outdated[0].cell) if outdated else ""
        elif entry.review.stamp:
            stamp.facts = entry.review.stamp.facts
        for row in entry.rows if outdated and APPROVED in self.places else ():
            cells[row.number][self.places[APPROVED]] = ""


def _as_saved_in_csv(entry: Entry) -> dict[str, str]:
    """Give each value of a workbook that a CSV file holds with more digits than the workbook shows."""
    pairs = (pair for row in entry.rows for pair in zip(row.texts, row.cells, strict=True))
    return {
        text: cell.in_full for text, cell in pairs if isinstance(cell, Formatted) and not isinstance(cell.value, str)
    }


def _as_cell(result: Result, key: str) -> Value:
    """Give one part of a result. Findings are worded with their columns and their words, where the result has those."""
    value = result.get(key, "")
    if isinstance(value, list):
        kinds = _KINDS.get(key, value)
        messages = (each["message"] for each in result.get("findings", ()) if each["kind"] in kinds)
        value = list(dict.fromkeys(messages)) or ([] if key in SENTENCES else value)
    return "; ".join(value) if isinstance(value, list) else value


def with_changes(entry: Entry, check: Check) -> Check:
    """Add the problem "outdated" to the check of a text whose row has changed since a person accepted it."""
    if not any(draft.state is State.OUTDATED and draft.is_edited is not None for draft in entry.review.drafts):
        return check
    finding = Finding("outdated", value=", ".join(entry.outdated_by) or "approve or edit it")
    return check.with_finding(finding)
