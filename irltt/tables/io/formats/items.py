"""The types and helpers that the readers of all formats share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from irltt.errors import InputError
from irltt.tables.cells import as_texts
from irltt.tables.example import column_key

STAMP_COLUMN = "irltt_row"  # every sheet that irltt writes has it; see `sheets/stamps.py`


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file. Each reader takes the options that concern its format."""

    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int = 0
    language: str | None = None
    revision: str | None = None


class Row(NamedTuple):
    """One row of a spreadsheet, both as text and as the original cells that a writer copies to its output."""

    place: str
    number: int  # of the row in a workbook, or of its first line in a CSV file
    texts: list[str]
    cells: list[Any]
    problems: Mapping[int, str] = {}  # why a cell cannot be read, by column
    spans: Sequence[range] = ()  # the columns of each cell that is merged across several
    typed: str = ""  # the row's very characters in a CSV file

    @property
    def filled(self) -> int:
        return sum(map(bool, self.texts))

    def text(self, column: int) -> str:
        """Return a cell's text, which is empty if the row ends before it."""
        return self.texts[column] if column < len(self.texts) else ""


class Item(NamedTuple):
    """One record as a reader found it, with its place in the source for error messages."""

    place: str
    record: Any  # or the `InputError` that kept this one from being read
    rows: Sequence[Row] = ()  # only if it is from a spreadsheet
    cells: Mapping[str, Any] = {}  # what is known of a record that may fail, such as its id
    reviews: Sequence[Any] = ()  # for each row of a sheet that irltt wrote, what `irltt.sheets` took out of it

    @property
    def fields(self) -> Mapping[str, Any]:
        """The record's cells by name, even if it cannot be read as a table."""
        return self.record if isinstance(self.record, Mapping) else self.cells

    def cell(self, *keys: str) -> str:
        """Return the first text in a column with one of these `column_key`s, even if the record cannot be read."""
        cells = self.cells or self.fields
        found = (record_or_error(as_texts, cells[name]) for name in _named(tuple(cells), keys))
        return next((texts[0] for texts in found if isinstance(texts, list) and texts), "")


@lru_cache(256)  # the same names come with every row
def _named(names: tuple[Any, ...], keys: tuple[str, ...]) -> list[Any]:
    return [name for name in names if column_key(str(name)) in keys]


class Records:
    """Items that are parsed anew each time that they are gone through, so that a large file's are never all held."""

    def __init__(self, parse: Callable[[], Iterator[Item]]) -> None:
        self._parse = parse

    def __iter__(self) -> Iterator[Item]:
        return self._parse()


def joined(group: Sequence[Item], record: Any, id: str) -> Item:
    """Make one item of the several rows or records that `record` was built from."""
    rows, reviews = [row for item in group for row in item.rows], [each for item in group for each in item.reviews]
    return Item(group[0].place, record, rows, {"id": id}, reviews)


def numbered(records: Iterable[Any], prefix: str = "") -> Iterator[Item]:
    """Make items of records that have no line numbers, and so are known by their position."""
    return (Item(f"{prefix}example {index}", record) for index, record in enumerate(records))


def record_or_error(read: Callable[..., Any], *arguments: Any) -> Any:
    """Call `read`, and return its `InputError` if it raises one, so that a bad record does not end the file."""
    try:
        return read(*arguments)
    except InputError as error:
        return error


def convert_record(corpus: str, convert: Callable[..., Any], *parts: Any) -> Any:
    """Call `convert`, and report a record that lacks a part of its corpus's schema as the user's mistake."""
    try:
        return convert(*parts)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"looks like a record of {corpus} but is not whole ({error!r:.80})") from error
