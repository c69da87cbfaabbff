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

from irltt.errors import InputError
from irltt.storage import json_lines, replacing
from irltt.tables.io.added_columns import GENERATED_TEXT, JUDGE_COLUMNS, names_to_add
from irltt.tables.io.formats.number_formats import shown
from irltt.tables.io.formats.workbook import Formatted
from irltt.tables.io.readers import Entry, Reader

Results = Iterable[tuple[Entry, dict[str, Any]]]

_SHEETS = (".csv", ".tsv", ".xlsx")
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d\s.,()%/-]*$))")  # does not match a signed number or a phone number

_KINDS = {"missing": ("missing", "misplaced"), "unsupported": ("unsupported",)}  # of findings, by their column


class Additions(NamedTuple):
    """Says what a command adds to a sheet, besides the findings that need no judge."""

    texts: bool = True
    only_missing: bool = False  # the texts go into the empty cells of the user's own column of descriptions
    judged: bool = False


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
            _write_xlsx(partial, _rows(reader, results, additions))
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
    for entry, result in results:
        for number, row in enumerate(entry.rows):
            cells = [*row.cells[:own], *[""] * len(header)][: len(header)]
            if number == 0 or not reader.is_shop_export:  # a shop takes a product's description from its first row
                for key, column in columns.items():
                    if key != "text" or column >= own or column in sheet.added.values():
                        cells[column] = _as_cell(result, key)
                    elif not result.get("kept") and "error" not in result:
                        cells[column] = _filled(row.text(column), result["text"], sheet.names[column], reader)
            # Cells beyond the header, which are the fault of a bad row, move behind the new columns.
            yield cells + (row.cells[own:] if "error" in result else [])


def _result_columns(reader: Reader, additions: Additions) -> tuple[list[Any], dict[str, int]]:
    """Return the header with its new names, and the column for each part of a result.

    A sheet that irltt wrote has those columns already. They are all written anew, so no verdict outlives its text.
    """
    sheet: Any = reader.sheet
    header, columns = list(sheet.header.cells), dict(sheet.added)
    names = names_to_add(sheet.names, sheet.added)
    if additions.only_missing and reader.reference_columns:
        columns[GENERATED_TEXT] = sheet.names.index(reader.reference_columns[0])
    elif not reader.reference_columns and "text" not in sheet.names:
        names[GENERATED_TEXT] = "text"
    for key, name in names.items():
        is_wanted = additions.judged if key in JUDGE_COLUMNS else additions.texts or key != GENERATED_TEXT
        if key not in columns and is_wanted:
            columns[key] = len(header)
            header.append(name)
    if additions.texts:
        columns["text"] = columns[GENERATED_TEXT]
    else:
        del columns["error"]  # it tells why a row has no text, which is still so
    columns.pop(GENERATED_TEXT, None)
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


def _write_xlsx(path: Path, rows: Iterable[list[Any]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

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
        for row in rows:
            sheet.append([cell(content) for content in row])
    book.save(path)
