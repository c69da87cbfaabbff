"""Find the header and the rows of a sheet, as people lay it out, and read CSV as spreadsheets save it."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.tables.io.files import encoding_of
from irltt.tables.io.formats.items import Item, ReadOptions, Row, record_or_error

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_ROWS_TO_JUDGE = 100
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


@dataclass
class Sheet:
    """The header and the rows of a CSV file or an xlsx sheet. Iterating over it once gives a record for each row."""

    header: Row
    rows: Iterator[Row]
    delimiter: str = ","
    encoding: str = "utf_8_sig"

    def __post_init__(self) -> None:
        self.names = [" ".join(name.lower().split()) for name in self.header.texts]

    def __iter__(self) -> Iterator[Item]:
        return (Item(row.place, record_or_error(self._record, row), [row]) for row in self.rows)

    def _record(self, row: Row) -> dict[str, Any]:
        """Map each column's name to the row's cell, or to a list of cells if several columns share the name."""
        record: dict[str, list[Any]] = {name: [] for name in self.names if name}
        for column, text in enumerate(row.texts):
            if column < len(self.names) and self.names[column]:
                record[self.names[column]].append(InputError(row.problems[column]) if column in row.problems else text)
            elif text and not (column == 0 and text.isdigit()):  # pandas and R number the rows there
                raise InputError(
                    f"{text!r:.40} is in column {column + 1}, which has no name; "
                    "name the column, or put quotation marks around a value that holds the separator"
                )
        return {name: texts if len(texts) > 1 else next(iter(texts), "") for name, texts in record.items()}


def sheet_of(rows: Iterable[Row], path: Path, **dialect: str) -> Sheet:
    """Find the header, which is the first row to fill most columns. The rows above it are taken for a title."""
    rows = (row for row in rows if any(row.texts) or row.problems)
    if not (top := list(islice(rows, _ROWS_TO_JUDGE))):
        raise InputError(f"{path}: the file is empty")
    filled = [sum(map(bool, row.texts)) for row in top]
    usual = sorted(filled)[len(filled) // 2]
    start = next((index for index, count in enumerate(filled) if 2 * count > usual), 0)
    if filled[start] == 2 < usual and len(top) > start + 2 and _could_be_a_header(top[start + 1], usual):
        start += 1
    if start:
        logger.warning("%s: taking this as the header, and what is above it as a title", top[start].place)
    body = (row for row in chain(top[start + 1 :], rows) if row.texts != top[start].texts)
    return Sheet(top[start], _warn_of_units_and_totals(body, usual), **dialect)


def _could_be_a_header(row: Row, width: int) -> bool:
    return sum(map(bool, row.texts)) >= width and not any(re.search(r"^\d|[.!?]$", text) for text in row.texts)


def _warn_of_units_and_totals(rows: Iterator[Row], usual: int) -> Iterator[Row]:
    """Units under the header and totals at the foot cannot be told from tables, so they are read and reported."""
    row = None
    for index, row in enumerate(rows):
        if index == 0 and not row.texts[0] and 2 * sum(map(bool, row.texts)) <= usual:
            logger.warning("%s: is read as a table; remove it if it holds units", row.place)
        yield row
    if row and (_TOTAL.fullmatch(row.texts[0]) or sum(map(bool, row.texts)) == 1 < usual - 1):
        logger.warning("%s: is read as a table; remove it if it is a total or a note", row.place)


def read_csv(path: Path, options: ReadOptions) -> Sheet:
    """Read a CSV or TSV file, whose encoding and separator are detected."""
    encoding = encoding_of(path, options.encoding)
    with path.open(encoding=encoding, newline="") as file:
        delimiter = _delimiter(file.read(csv.field_size_limit()))
    return sheet_of(_csv_rows(path, encoding, delimiter), path, delimiter=delimiter, encoding=encoding)


def _csv_rows(path: Path, encoding: str, delimiter: str) -> Iterator[Row]:
    with path.open(encoding=encoding, newline="") as file:
        lines = (last_line := line for line in file)  # kept for a second try at a row that the reader refuses
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            start = reader.line_num + 1
            place = f"{path}, line {start}"
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if reader.line_num > start or last_line.count('"') % 2 or "limit" in str(error):
                    raise InputError(f"{place}: {error}; check the quotation marks in this row") from error
                cells = _with_loose_quotes(last_line, delimiter)
            if not (reader.line_num == 1 and cells[:1] == ["sep="]):  # Excel's hint
                yield Row(place, [_unguarded(cell.strip()) for cell in cells], cells)


def _with_loose_quotes(line: str, delimiter: str) -> list[str]:
    """Split a line that has text after a closing quotation mark, such as a stray space or `"Best" TV ever`."""
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    typed = [cell.strip() for cell in line.split(delimiter)]
    if len(typed) != len(cells):
        return cells
    return [cell if raw.startswith('"') and raw.endswith('"') else raw for raw, cell in zip(typed, cells, strict=True)]


def _unguarded(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def _delimiter(sample: str) -> str:
    """Pick the separator that cuts the first rows most evenly. `csv.Sniffer` is misled by prose and by a title."""

    def evenness(delimiter: str) -> tuple[float, int]:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(cells) for cells in islice(rows, _ROWS_TO_JUDGE) if any(cells))
        return max(((rows / widths.total(), width) for width, rows in widths.items() if width > 1), default=(0, 0))

    return hint[1] if (hint := re.match(r"sep=(.)[\r\n]", sample)) else max(_DELIMITERS, key=evenness)
