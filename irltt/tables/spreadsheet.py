"""Find the header and the rows of a CSV file, as spreadsheets and people save it."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from irltt.errors import InputError

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_DELIMITERS = ",;\t|"
_ROWS_TO_JUDGE = 100


def parse_csv(text: str, path: Path) -> tuple[list[str], list[Row]]:
    """The column names, in lower case, and the rows under them, each as wide as the header."""
    text = re.sub(r"\Asep=.(?=\r|\n)", "", text)  # Excel's hint
    rows = list(_rows(text, _delimiter(text, path), path, strict=True))
    if not rows:
        raise InputError(f"{path}: the file is empty")
    start = _header_index(rows)
    if start:
        logger.warning("%s: taking line %d as the header, and what is above it as a title", path, rows[start][0])
    header = [" ".join(name.lower().split()) for name in rows[start][1]]
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != rows[start][1]]
    _refuse_unnamed_cells(header, body, path)
    named = [column for column, name in enumerate(header) if name]
    padding = [""] * len(header)
    return [header[c] for c in named], [(line, [(cells + padding)[c] for c in named]) for line, cells in body]


def _rows(text: str, delimiter: str, path: Path, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotation marks in this row") from error


def _delimiter(text: str, path: Path) -> str:
    """The one that cuts the first rows most evenly. `csv.Sniffer` is misled by prose and by a title."""

    def evenness(delimiter: str) -> tuple[float, int]:
        sample = _rows(text[: csv.field_size_limit()], delimiter, path, strict=False)
        widths = Counter(len(cells) for _, cells in islice(sample, _ROWS_TO_JUDGE))
        return max(((rows / widths.total(), width) for width, rows in widths.items() if width > 1), default=(0, 0))

    return max(_DELIMITERS, key=evenness)


def _header_index(rows: list[Row]) -> int:
    """A title fills a cell or two; the header is the first row to fill most columns."""
    filled = [sum(map(bool, cells)) for _, cells in rows[:_ROWS_TO_JUDGE]]
    usual = sorted(filled)[len(filled) // 2]
    return next(index for index, count in enumerate(filled) if 2 * count > usual)


def _refuse_unnamed_cells(header: list[str], body: list[Row], path: Path) -> None:
    for line, cells in body:
        for column, cell in enumerate(cells):
            is_row_number = column == 0 and cell.isdigit()  # as pandas and R write them
            if cell and not is_row_number and (column >= len(header) or not header[column]):
                raise InputError(
                    f"{path}, line {line}: {cell!r:.40} is in column {column + 1}, which has no name; "
                    "name the column, or put quotation marks around a value that holds the separator"
                )
