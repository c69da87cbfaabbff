"""Give the user their own file back, with the accepted texts and nothing else changed."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from more_itertools import unique_everseen

from irltt.errors import InputError
from irltt.sheets.audit import Audit
from irltt.sheets.drafts import Draft, State
from irltt.sheets.entries import Entry
from irltt.sheets.own_columns import GENERATED_TEXT
from irltt.sheets.results import cleared, takes_html
from irltt.sheets.review import left_out
from irltt.sheets.saving import WORKBOOKS, in_order, is_sheet_name, position, save
from irltt.sheets.sheet import Sheet
from irltt.storage.outputs import Output
from irltt.tables.io.formats.edits import Cells, Edits, Value
from irltt.tables.markup import as_paragraphs, has_blocks, is_html, media_in


def export(sheet: Sheet, output: Output, with_ready: bool = False) -> str:
    """Write the sheet without irltt's columns, and return a summary. `with_ready` also takes the ready drafts."""
    if sheet.grid is None or not is_sheet_name(output.path, sheet):
        raise InputError(f"{output.path}: export reads a spreadsheet, and writes a .csv, .tsv or .xlsx file")
    if not sheet.own.names:
        raise InputError(
            f"{sheet.name}: has none of irltt's columns; name the sheet that irltt wrote, and you reviewed"
        )
    if not sheet.reference_columns:
        raise InputError(f"{sheet.name}: has no column for the descriptions; name it with --text-column")
    if with_ready and "verdict" not in sheet.own.names:
        raise InputError(f"{sheet.name}: has no verdicts, which --ready needs; get them with `irltt check --judge`")
    exporter, suffix = _Exporter(sheet, with_ready), output.path.suffix.lower()
    rows = in_order(sheet, (row for entry in sheet for row in exporter.edits(entry)))
    removed = {position(sheet.grid, name) for name in sheet.own.names.values()}
    with replace(output, is_sheet=True).writing(checks_last=True) as partial:
        save(partial, suffix, sheet.grid, Edits(rows, removed=removed, delimiter=sheet.own.delimiter))
        if sheet.own.encoding and suffix not in WORKBOOKS:
            with suppress(UnicodeError, LookupError):  # a text with a letter that it lacks leaves the file in UTF-8
                partial.write_bytes(partial.read_bytes().decode("utf-8-sig").encode(sheet.own.encoding))
    return exporter.summary()


class _Exporter:
    """Gives each table its accepted text, or else the cell that it had before irltt wrote into it."""

    def __init__(self, sheet: Sheet, with_ready: bool) -> None:
        assert sheet.grid is not None
        self._sheet, self._with_ready, self._takes_html = sheet, with_ready, takes_html(sheet)
        self._column = position(sheet.grid, sheet.reference_columns[0], is_own=False)
        self._taken, self._left, self._ready = Counter[State](), Counter[str](), 0
        self._audit = Audit()

    def edits(self, entry: Entry) -> Iterator[tuple[int, Cells]]:
        drafts = [draft for taken in entry.review.rows for draft in taken.drafts]
        if entry.example is None and any(draft.is_edited is not False or entry.review.mark for draft in drafts):
            raise InputError(f"{entry.place}: {entry.error}")  # there is no telling whether its text is still true
        self._audit.add(entry)
        cells: dict[int, dict[int, Value]] = defaultdict(dict)
        for row, column, left in cleared(entry, self._sheet):
            cells[row.number][column] = left
        for draft in self._chosen(entry):
            row = next(taken.row for taken in entry.review.rows if draft in taken.drafts and taken.row)
            if (cell := self._as_description(draft, entry, row.text(self._column))) == row.text(self._column):
                cells[row.number].pop(self._column, None)  # so that it stays as it was typed
            else:
                cells[row.number][self._column] = cell
        return iter(sorted(cells.items()))

    def _chosen(self, entry: Entry) -> list[Draft]:
        """Choose one text for the table, or for each row that has a draft of its own."""
        review, is_described = entry.review, entry.review.has_own_text  # only a person may replace that
        unreviewed = [draft for draft in review.drafts if draft.state is State.UNREVIEWED and not draft.changes]
        ready = unreviewed[:1] if review.cell("verdict") == "ready" and not is_described else []
        accepted = unique_everseen((d for d in review.drafts if d.state is State.ACCEPTED), lambda d: d.origin)
        chosen = list(accepted) or ready * self._with_ready
        self._taken.update(draft.state for draft in chosen)
        self._left.update(d.state.value for d in review.drafts if d not in chosen and d.state is not State.ACCEPTED)
        self._ready += bool(ready and not chosen)
        return chosen

    def _as_description(self, draft: Draft, entry: Entry, old: str) -> str:
        """In a column of HTML a text gets paragraphs, and the pictures that its cell had stay before it."""
        stamp, text = entry.review.stamp, draft.cell
        if is_beside := draft.column == self._sheet.own.names.get(GENERATED_TEXT):
            before = media_in(old)
        else:
            before = stamp.was if stamp and text.startswith(stamp.was) else ""
            text = text.removeprefix(before)
        if not (self._takes_html or before):
            return text
        if is_html(text, entry.cells) and (draft.is_edited or not is_beside):
            for slot in (slot for slot in entry.cells if is_beside and is_html(slot["value"])):
                text = text.replace(slot["value"], html.escape(slot["value"]))
            return before + (text if has_blocks(text) else f"<p>{text}</p>")
        return before + as_paragraphs(text if is_beside else html.unescape(text))

    def summary(self) -> str:
        ready = f" and {self._taken[State.UNREVIEWED]} ready" * self._with_ready
        words = f"It has {self._taken[State.ACCEPTED]} approved or edited{ready} text(s)."
        words += f" Left out: {left_out(self._left)}." * bool(self._left)
        words += f" --ready would add the {self._ready} that the judge passed." * bool(self._ready)
        return f"{words} {self._audit.in_words()}".strip()
