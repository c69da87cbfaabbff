"""Read CSV and TSV as spreadsheets save them and as people type them."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from irltt.errors import InputError
from irltt.tables.io.files import decoded, lines_of, read_bytes
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import STAMP_COLUMN, ReadOptions, Row
from irltt.tables.io.formats.layout import ROWS_TO_JUDGE, is_surely_a_header
from irltt.tables.io.notes import Notes, note

_DELIMITERS = ",;\t|"


def read_csv(path: Path, options: ReadOptions) -> Grid:
    """Read a CSV or TSV file, whose encoding and separator are detected."""
    return Grid(CsvFile(path, options.encoding), options)


class CsvFile:
    """The text of a CSV file, which is cut into rows as they are needed."""

    hidden: Collection[int] = ()
    width = 0

    def __init__(self, path: Path, encoding: str | None) -> None:
        data = read_bytes(path)
        self.path, self.digest, self._note = path, hashlib.sha256(data).hexdigest(), Notes()
        self._text, self.encoding = decoded(data, path, encoding)
        sample = self._text[: csv.field_size_limit()]
        self.delimiter = _delimiter(sample)
        top = [row for row in islice(self.rows(), ROWS_TO_JUDGE) if row.number > 1 or not row.typed.startswith("sep=")]
        _check_for_commas_in_one_column(top, sample, self.delimiter)

    def rows(self) -> Iterator[Row]:
        typed: list[str] = []

        def lines() -> Iterator[str]:
            for line in lines_of(self._text):
                typed.append(line)
                yield line

        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        width = 0  # of the last row that was one line
        while True:
            typed.clear()
            start = reader.line_num + 1
            place = f"{self.path}, line {start}"
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if len(typed) > 1 or typed[0].count('"') % 2 or "limit" in str(error):
                    raise InputError(f"{place}: {error}; check the quotation marks in this row") from error
                cells = _with_loose_quotes(typed[0], self.delimiter)
            if len(typed) > 1:
                _check_for_swallowed_rows(cells, max(width, len(cells)), self.delimiter, place, self._note)
            elif cells:
                width = len(cells)
            if start == 1 and cells[:1] == ["sep="]:  # Excel's hint
                cells = []
            yield Row(place, start, [_unguarded(cell.strip()) for cell in cells], cells, typed="".join(typed))


def _delimiter(sample: str) -> str:
    """Pick the separator that cuts the first rows most evenly. `csv.Sniffer` is misled by prose and by a title."""

    def evenness(delimiter: str) -> tuple[float, int]:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(cells) for cells in islice(rows, ROWS_TO_JUDGE) if any(cells))
        return max(((rows / widths.total(), width) for width, rows in widths.items() if width > 1), default=(0, 0))

    hint = re.match(r'sep=([^"\r\n ])[\r\n]', sample) or re.search(
        rf'([{_DELIMITERS}])"?{STAMP_COLUMN}"?[\r\n]', sample
    )
    return hint[1] if hint else max(_DELIMITERS, key=evenness)


def _with_loose_quotes(line: str, delimiter: str) -> list[str]:
    """Split a line that has text after a closing quotation mark, such as a stray space or `"Best" TV ever`."""
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    typed = [cell.strip() for cell in line.split(delimiter)]
    if len(typed) != len(cells):
        return cells
    return [cell if raw.startswith('"') and raw.endswith('"') else raw for raw, cell in zip(typed, cells, strict=True)]


def _check_for_swallowed_rows(cells: list[str], width: int, delimiter: str, place: str, note: Notes) -> None:
    """A stray quotation mark opens a cell that the next one closes. Each line of that cell is then a whole row."""
    lines = re.findall("[^\r\n]+", delimiter.join(cells))
    whole = sum(line.count(delimiter) == width - 1 for line in lines)
    if width == 1 or len(lines) == 1 or 2 * whole <= len(lines):
        return
    # In prose a comma or a semicolon has a space after it, or stands inside a number.
    separator = "\t" if delimiter == "\t" else rf"{re.escape(delimiter)}(?!\s|(?<=\d.)\d\d\d\b)"
    is_prose = not any(re.search("[\r\n]", cell) and re.search(separator, cell) for cell in cells)
    problem = f"a quotation mark joins {len(lines)} lines that look like rows into one row"
    if whole == len(lines) and not is_prose:
        raise InputError(f"{place}: {problem}; remove the mark or, if they are one row, save the file as xlsx")
    if not is_prose or whole == len(lines) > 2:
        note(place, f"{problem}; remove the mark if it is a stray one")


def _check_for_commas_in_one_column(top: list[Row], sample: str, delimiter: str) -> None:
    """One column of values such as `Lovelace, Ada` or `12,50` looks like a title above two columns."""
    split = next((index for index, row in enumerate(top) if len(row.texts) > 1), 0)
    is_set_apart = not all(row.texts for row in top[:split])  # by a blank line, as only a title is
    if not split or delimiter == "\t" or is_set_apart or is_surely_a_header(top[split], top[split + 1 :]):
        return
    mark = "comma" if delimiter == "," else repr(delimiter)
    cure = f"put quotation marks around each value with a {mark}"
    is_prose = not re.search(rf"{re.escape(delimiter)}\S", sample)
    if is_prose or all(text.isdigit() for text in top[split].texts):
        raise InputError(
            f"{top[split].place}: has an unquoted {mark}, but the first line names one column; {cure} or, "
            "if that line is a title, remove it"
        )
    note(top[split].place, f"is split at an unquoted {mark}; if the file has only one column, {cure}")


def _unguarded(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
