"""Write results as JSON Lines, or as the user's own sheet with new columns."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from irltt.errors import InputError
from irltt.storage import json_lines, replacing
from irltt.tables.columns import CHECK_COLUMNS, GENERATED_TEXT, added_by_generate
from irltt.tables.io.formats.workbook import Formatted, shown
from irltt.tables.io.readers import Entry, Reader

Results = Iterable[tuple[Entry, dict[str, Any]]]

_SHEETS = (".csv", ".tsv", ".xlsx")
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d\s.,()%/-]*$))")  # does not match a signed number or a phone number


def check_output(path: Path, reader: Reader) -> None:
    """Refuse an output format that cannot be written for this input, before any work is done."""
    if path.suffix.lower() in _SHEETS and reader.sheet is None:
        raise InputError(f"{path}: a spreadsheet can only be written for a spreadsheet; name a .jsonl file")
    if path.suffix.lower() in (".xls", ".ods", ".parquet", ".xlsm"):
        raise InputError(f"{path}: irltt writes .jsonl, .csv, .tsv and .xlsx")


def write_results(path: Path, reader: Reader, results: Results, only_missing: bool) -> None:
    """Write the results in the format that the suffix of `path` names. The file appears only once it is whole."""
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".xlsx":
            _write_xlsx(partial, _rows(reader, results, only_missing))
        elif suffix in _SHEETS:
            _write_csv(partial, _rows(reader, results, only_missing), reader, suffix)
        else:
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(json_lines([result]) for _, result in results)


def _rows(reader: Reader, results: Results, only_missing: bool) -> Iterator[list[Any]]:
    """Yield the input's header and rows with the results filled in.

    With `only_missing`, the texts go into the empty cells of the user's own column of descriptions.
    """
    sheet: Any = reader.sheet
    header, names, descriptions = list(sheet.header.cells), list(sheet.names), reader.reference_columns
    text = GENERATED_TEXT if descriptions or "text" in names else "text"
    if only_missing and descriptions:
        text = descriptions[0]
    ran_before = bool(added_by_generate(names))
    columns = {}
    for key, name in zip(("text", *CHECK_COLUMNS), (text, *CHECK_COLUMNS), strict=True):
        if name not in names or not (ran_before or key == "text"):
            header.append(name)
            names.append(name)
        columns[key] = len(names) - 1 - names[::-1].index(name)
    yield header
    for entry, result in results:
        for row in entry.rows:
            # Cells beyond the header, which are the fault of a bad row, move behind the new columns.
            cells = [*row.cells[: len(sheet.names)], *[""] * len(names)][: len(names)]
            for key, column in columns.items():
                if not (key == "text" and only_missing and (result.get("kept") or "error" in result)):
                    value = result.get(key, "")
                    cells[column] = "; ".join(value) if isinstance(value, list) else value
            yield cells + (row.cells[len(sheet.names) :] if entry.error else [])


def _write_csv(path: Path, rows: Iterable[list[Any]], reader: Reader, suffix: str) -> None:
    sheet: Any = reader.sheet
    delimiter = sheet.delimiter if Path(reader.name).suffix.lower() == suffix else {".tsv": "\t"}.get(suffix, ",")
    # Excel needs the byte-order mark to read UTF-8; a file that came without it stays without.
    with path.open("w", encoding="utf-8" if sheet.encoding == "utf_8" else "utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        for row in rows:
            texts = (shown(*cell) if isinstance(cell, Formatted) else cell for cell in row)
            writer.writerow("'" + text if _FORMULA.match(text) else text for text in texts)


def _write_xlsx(path: Path, rows: Iterable[list[Any]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(content: Any) -> Any:
        value, number_format = content if isinstance(content, Formatted) else (content or None, "General")
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value)
        if isinstance(value, str):
            made.data_type = "s"  # or "=..." would be a formula
        elif number_format != "General":
            made.number_format = number_format
        return made

    for row in rows:
        sheet.append([cell(content) for content in row])
    book.save(path)
