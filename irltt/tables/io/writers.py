"""Write results as JSON Lines, or as the user's own sheet with new columns."""

import csv
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from irltt.errors import InputError
from irltt.storage import json_lines, replacing
from irltt.tables.io.added_columns import (
    APPROVED,
    DRAFT,
    GENERATED_TEXT,
    JUDGE_COLUMNS,
    REPAIRS,
    REVIEW_COLUMNS,
    names_to_add,
)
from irltt.tables.io.fingerprints import fingerprint_of
from irltt.tables.io.formats.items import Row
from irltt.tables.io.formats.number_formats import shown
from irltt.tables.io.formats.workbook import Formatted
from irltt.tables.io.readers import Entry, Reader
from irltt.tables.markup import without_words

Results = Iterable[tuple[Entry, dict[str, Any]]]

_SHEETS = (".csv", ".tsv", ".xlsx")
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d\s.,()%/-]*$))")  # does not match a signed number or a phone number

_KINDS = {"missing": ("missing", "misplaced"), "unsupported": ("unsupported",)}  # of findings, by their column


class Additions(NamedTuple):
    """Says what a command adds to a sheet, besides the findings that need no judge."""

    texts: bool = True
    only_missing: bool = False  # the texts go into the empty cells of the user's own column of descriptions
    judged: bool = False
    drafts: bool = False  # the texts are irltt's own, and come with the columns for a person to review them

    def include(self, key: str) -> bool:
        """Tell whether a sheet that lacks this column is to get it."""
        needs_a_judge = key in (*JUDGE_COLUMNS, REPAIRS)
        return (
            (self.judged or not needs_a_judge)
            and (self.drafts or key not in REVIEW_COLUMNS)
            and (self.texts or key != GENERATED_TEXT)
        )


def check_output(path: Path, reader: Reader) -> None:
    """Refuse an output format that cannot be written for this input, before any work is done."""
    if path.suffix.lower() in _SHEETS and reader.sheet is None:
        raise InputError(f"{path}: a spreadsheet can only be written for a spreadsheet; name a .jsonl file")
    if path.suffix.lower() in (".xls", ".ods", ".parquet", ".xlsm"):
        raise InputError(f"{path}: irltt writes .jsonl, .csv, .tsv and .xlsx")


def write_results(path: Path, reader: Reader, results: Results, additions: Additions) -> None:
    """Write the results in the format that the suffix of `path` names. The file appears only once it is whole."""
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".xlsx":
            approved = _result_columns(reader, additions)[1].get(APPROVED)
            _write_xlsx(partial, _rows(reader, results, additions), approved)
        elif suffix in _SHEETS:
            _write_csv(partial, _rows(reader, results, additions), reader, suffix)
        else:
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(json_lines([result]) for _, result in results)


def _rows(reader: Reader, results: Results, additions: Additions) -> Iterator[list[Any]]:
    """Yield the input's header and rows with the results filled in."""
    sheet: Any = reader.sheet
    header, columns = _result_columns(reader, additions)
    own = len(sheet.names)
    yield header
    yield from (row.cells for row in sheet.skipped)
    findings = {key: column for key, column in columns.items() if key not in (GENERATED_TEXT, *REVIEW_COLUMNS)}
    for entry, result in results:
        is_new = additions.texts and _is_new(entry, result, additions)
        for number, row in enumerate(entry.rows):
            cells = [*row.cells[:own], *[""] * len(header)][: len(header)]
            if DRAFT in columns and DRAFT not in sheet.added and GENERATED_TEXT in sheet.added:
                # Without a fingerprint, an earlier release's text would from now on pass for a person's.
                cells[columns[DRAFT]] = fingerprint_of(row.text(sheet.added[GENERATED_TEXT]), True)
            left = _clear_draft(cells, row, entry, columns, reader) if is_new else {}
            if number == 0 or not reader.is_shop_export:  # a shop takes a product's description from its first row
                for key, column in findings.items():
                    cells[column] = _as_cell(result, key)
                if is_new:
                    _put_text(cells, left.get(at := columns[GENERATED_TEXT], row.text(at)), result, columns, reader)
                elif result.get("kept") and not entry.reviews and columns[GENERATED_TEXT] >= own:
                    cells[columns[GENERATED_TEXT]] = result["text"]  # as in long form, where it was in a row of its own
            # Cells beyond the header, which are the fault of a bad row, move behind the new columns.
            yield cells + (row.cells[own:] if "error" in result else [])


def _is_new(entry: Entry, result: dict[str, Any], additions: Additions) -> bool:
    """Tell whether the result has a text that the sheet lacks, and refuse one that would replace a person's."""
    if result.get("kept") or "error" in result:
        return False
    if not additions.drafts and any(result["text"] in review.texts.values() for review in entry.reviews):
        return False
    if entry.texts_to_keep(only_missing=False):
        raise InputError(f"{entry.place}: has a text that a person reviewed, and it would be lost; name a .jsonl file")
    return True


def _clear_draft(cells: list[Any], row: Row, entry: Entry, columns: dict[str, int], reader: Reader) -> dict[int, str]:
    """Remove a row's earlier draft and all that is said of it. Return what is left in the cell that held it."""
    sheet: Any = reader.sheet
    review, table = reader.review.review_of(row, sheet), entry.example.table if entry.example else []
    left = {column: without_words(text, table) for column, text in review.texts.items()} if review else {}
    emptied = [sheet.added.get(GENERATED_TEXT), *map(columns.get, REVIEW_COLUMNS)]
    left |= {column: "" for column in emptied if column is not None}
    for column, text in left.items():
        cells[column] = text
    return left


def _put_text(cells: list[Any], held: str, result: dict[str, Any], columns: dict[str, int], reader: Reader) -> None:
    """Write a new text, its fingerprint and its repairs. `held` is what the text's cell has of the user's."""
    sheet: Any = reader.sheet
    column = columns[GENERATED_TEXT]
    if column < len(sheet.names) and column not in sheet.added.values():
        cells[column], is_generated_text = _filled(held, result["text"], sheet.names[column], reader), False
    else:
        cells[column], is_generated_text = result["text"], column < len(sheet.names) or not _adds_text(reader)
    if DRAFT in columns:
        cells[columns[DRAFT]] = fingerprint_of(cells[column], is_generated_text)
    if REPAIRS in columns:
        cells[columns[REPAIRS]] = "; ".join(result.get(REPAIRS, ()))


def _adds_text(reader: Reader) -> bool:
    """Tell whether new texts get a column named `text`, which is read back as the column of descriptions."""
    return not reader.reference_columns and "text" not in reader.header


def _result_columns(reader: Reader, additions: Additions) -> tuple[list[Any], dict[str, int]]:
    """Return the header with its new names, and the column for each part of a result.

    A sheet that irltt wrote has those columns already. Its findings are written anew, so no verdict outlives its text.
    """
    sheet: Any = reader.sheet
    header, columns = list(sheet.header.cells), dict(sheet.added)
    names = names_to_add(sheet.names, sheet.added)
    if additions.only_missing and reader.reference_columns:
        columns[GENERATED_TEXT] = sheet.names.index(reader.reference_columns[0])
    elif _adds_text(reader):
        names[GENERATED_TEXT] = "text"
    for key, name in names.items():
        if key not in columns and additions.include(key):
            columns[key] = len(header)
            header.append(name)
    if not additions.texts:
        del columns["error"]  # it tells why a row has no text, which is still so
    return header, columns


def _as_cell(result: dict[str, Any], key: str) -> str | float:
    """Give one part of a result. Findings are worded with their columns and their words, where the result has those."""
    value = result.get(key, "")
    if isinstance(value, list) and key != "doubtful":
        kinds = _KINDS.get(key, value)
        value = (
            list(dict.fromkeys(each["message"] for each in result.get("findings", ()) if each["kind"] in kinds))
            or value
        )
    return "; ".join(value) if isinstance(value, list) else value


def _filled(cell: str, text: str, name: str, reader: Reader) -> str:
    """Fill a description that has no words. It may still hold something of the user's, such as a picture in HTML."""
    is_html = bool(cell) or "html" in name or reader.is_shop_export
    return cell + (html.escape(text, quote=False) if is_html else text)


def _write_csv(path: Path, rows: Iterable[list[Any]], reader: Reader, suffix: str) -> None:
    sheet: Any = reader.sheet
    delimiter = sheet.delimiter if Path(reader.name).suffix.lower() == suffix else {".tsv": "\t"}.get(suffix, ",")
    # Excel needs the byte-order mark to read UTF-8; a file that came without it stays without.
    with path.open("w", encoding="utf-8" if sheet.encoding in ("ascii", "utf-8") else "utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        for row in rows:
            texts = (shown(*cell) if isinstance(cell, Formatted) else str(cell) for cell in row)
            writer.writerow("'" + text if _FORMULA.match(text) else text for text in texts)


def _write_xlsx(path: Path, rows: Iterable[list[Any]], approved: int | None) -> None:
    """Write a sheet that sorts and filters by its header, with a choice of yes and no in the column `approved`."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell(content: Any) -> Any:
        value, number_format = content if isinstance(content, Formatted) else (content, "General")
        value = None if value == "" else value
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value)
        if isinstance(value, str):
            made.data_type = "s"  # or "=..." would be a formula
        elif number_format != "General":
            made.number_format = number_format
        return made

    with closing(sheet):  # also if the job stops before its last row
        height = width = 0
        for row in rows:
            sheet.append([cell(content) for content in row])
            height, width = height + 1, max(width, len(row))  # a cell outside the filter would not move with its row
        sheet.auto_filter.ref = f"A1:{get_column_letter(width)}{height}"
        if approved is not None:
            letter = get_column_letter(approved + 1)
            choice = DataValidation("list", formula1='"yes,no"', allow_blank=True, sqref=f"{letter}2:{letter}{height}")
            sheet.data_validations.append(choice)
    book.save(path)
