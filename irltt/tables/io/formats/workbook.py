"""Read an xlsx sheet, with each value as the spreadsheet shows it."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from decimal import ROUND_HALF_UP, Context, Decimal
from pathlib import Path
from typing import Any, NamedTuple

from irltt.errors import InputError, reading, unknown
from irltt.tables.cells import as_text
from irltt.tables.io.formats.items import ReadOptions, Row
from irltt.tables.io.formats.spreadsheet import Sheet, sheet_of
from irltt.tables.limits import MAX_FILE_BYTES

_DIGITS = re.compile(r"(?P<before>[^#0]*)(?P<whole>[#0][#0,]*)(?:\.(?P<fraction>[0#]+))?(?P<after>[^#0?/]*)")


class Formatted(NamedTuple):
    """A workbook's cell with its number format, kept so that it can be written back unchanged."""

    value: Any
    number_format: str


def read_xlsx(path: Path, options: ReadOptions) -> Sheet:
    """Read the sheet that `options` names, or else the only visible sheet that holds anything."""
    import openpyxl  # slow to import

    with reading(path, "an xlsx workbook"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes; split it")
        # One view has the formulas' results. The other shows where a formula has none.
        books = [openpyxl.load_workbook(path, read_only=True, data_only=results) for results in (True, False)]
        name = _choose_sheet(books[0], path, options.sheet)
    return sheet_of(_rows(books, path, name), path)


def _choose_sheet(book: Any, path: Path, name: str | None) -> str:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state a wrong size
    if name is not None:
        if name not in sheets:
            raise InputError(f"{path}: {unknown('sheet', name, sheets)}")
        return name
    used = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible" and any(map(any, sheet.values))]
    if len(used) > 1:
        raise InputError(f"{path}: has the sheets {', '.join(map(repr, used))}; name one with --sheet (sheet)")
    return (used or list(sheets))[0]


def _rows(books: list[Any], path: Path, name: str) -> Iterator[Row]:
    results, formulas = (book[name] for book in books)
    formulas.reset_dimensions()
    with closing(books[0]), closing(books[1]), reading(path, "an xlsx workbook"):
        for number, (cells, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
            problems = {column: why for column, why in enumerate(map(_problem, cells, written)) if why}
            kept = [Formatted(cell.value, cell.number_format or "General") for cell in cells]
            yield Row(f"{path}, row {number}", [shown(*cell) for cell in kept], kept, problems)


def _problem(result: Any, written: Any) -> str | None:
    if result.data_type == "e":
        return f"the cell {result.coordinate} shows the error {result.value}; mend or empty it"
    if written.data_type == "f" and result.value is None and result.data_type == "n":
        return f"the formula in {written.coordinate} has no saved result; open the file in a spreadsheet and save it"
    return None


def shown(value: Any, number_format: str) -> str:
    """Write a number as the usual formats show it (000, 0.00, #,##0, 0%, currencies), and a date as 1932-03-15."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_text(value)
    pattern = re.sub(r"\[\$([^-\]]*)[^\]]*\]", r"\1", number_format.partition(";")[0])  # a currency and its locale
    pattern = re.sub(r'\[[^\]]*\]|[_*].|["\\]', "", pattern)
    number = Decimal(f"{value:.15g}")
    if re.fullmatch(r"[0( ]*0[ )-]+0[0 )-]*", pattern) and 0 <= value < 10 ** pattern.count("0"):  # such as 00000-0000
        figures = iter(f"{number:.0f}".zfill(pattern.count("0")))
        return re.sub("0", lambda _: next(figures), pattern)
    parts = _DIGITS.fullmatch(pattern)
    if parts is None or not number.is_finite():
        return f"{number:f}" if isinstance(value, float) else str(value)
    fraction = parts["fraction"] or ""
    number = (number * (100 if "%" in pattern else 1)).quantize(
        Decimal(10) ** -len(fraction), ROUND_HALF_UP, Context(400)
    )
    whole, _, decimals = format(abs(number), ",f" if "," in parts["whole"] else "f").partition(".")
    digits = f"{whole.zfill(parts['whole'].count('0'))}.{decimals.rstrip('0').ljust(fraction.count('0'), '0')}"
    return f"{'-' * (number < 0)}{parts['before']}{digits.rstrip('.')}{parts['after']}".strip()
