"""Read a source into examples, either one at a time with each one's error, or all at once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, groupby, islice
from typing import Any

from irltt.errors import InputError, located
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.example import Example
from irltt.tables.io.added_columns import DRAFT
from irltt.tables.io.corpora import Corpora, has_a_row_per_reference
from irltt.tables.io.formats.items import Item, ReadOptions, Review, Row, record_or_error
from irltt.tables.io.formats.spreadsheet import Sheet
from irltt.tables.io.long_form import is_long_form, join_rows
from irltt.tables.io.products import is_product, join_variants
from irltt.tables.io.review import Outcome, ReviewFilter
from irltt.tables.io.roles import roles_of
from irltt.tables.io.sources import open_source
from irltt.tables.markup import plain_texts
from irltt.tables.prompts import are_prompts, has_a_prompt, prompt_example, prompt_of
from irltt.tables.records import to_example


@dataclass
class Entry:
    """The outcome of reading one table: its example, or the reason why it could not be read."""

    id: str
    place: str
    rows: list[Row]  # empty unless it is from a spreadsheet
    example: Example | None = None
    error: str | None = None
    reviews: list[Review] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)

    def texts_to_keep(self, only_missing: bool) -> list[str]:
        """Return the texts that no new draft may replace: those that a person has settled on, or any description."""
        if self.example is None:
            return []
        settled = plain_texts([*self.outcome.accepted, *self.outcome.withdrawn], self.example.table)
        return settled + [text for text in self.example.references if only_missing and text not in settled]


class Reader:
    """Reads a source one table at a time, and goes on past a bad table. It can be iterated over once.

    Args:
        source: A path, a name on the Hub, one record, or an iterable of records such as a `datasets.Dataset`.
        columns: The roles that the user gives. Every column that they name must be in the source.
        saved: The roles that a model remembers. They may name columns that the source lacks, and `columns` wins.
        prompts: How to tell prompts from tables. By default, records are prompts only if `saved` says so. With
            "detect", so are those in TRL's formats, and with "prefer" also those that have only a plain `prompt`.
        drafts: Take every text in the columns of descriptions, reviewed or not. This is for checking, not learning.
        options: The fields of `ReadOptions`.
    """

    def __init__(
        self,
        source: Any,
        columns: Columns = NO_ROLES,
        *,
        saved: Columns = NO_ROLES,
        prompts: str = "",
        drafts: bool = False,
        **options: Any,
    ) -> None:
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        self._items = open_source(source, ReadOptions(**options))
        self._corpora = Corpora(self.name, options.get("language"))
        self.sheet = self._items if isinstance(self._items, Sheet) else None
        self.header = self.sheet.names if self.sheet else []
        self.columns = saved.updated(roles_of(source)).updated(columns)
        self._given, self._prompts = columns, prompts
        self._as_typed = self.sheet.camel_case_names if self.sheet and self.columns.camel_case else {}
        self._seen = dict.fromkeys(self.header)  # the names of all columns so far, as an ordered set
        self.review = ReviewFilter(self.columns, drafts, self._seen)
        self.is_shop_export = is_product(self._seen)
        with located(self.name):  # a fault in a spreadsheet's header shows before any row is read
            added = self.sheet.added.values() if self.sheet else ()
            own = {name: None for column, name in enumerate(self.header) if column not in added}
            if self.sheet and not is_long_form(own, self.columns):
                columns.check_text_column(self._seen)
            self.reference_columns = self.columns.reference_columns(self.header)

    def __iter__(self) -> Iterator[Entry]:
        rest = self.review.strip(self._items)
        head = list(islice(rest, 1))
        if self.name and not head:
            raise InputError(f"{self.name}: holds no tables")
        first = next((cells for item in head for cells in (item.record, item.cells) if isinstance(cells, Mapping)), {})
        items: Iterable[Item] = chain(head, rest)
        if self._prompts and are_prompts(first, self.columns, rewards_read_tables=self._prompts != "prefer"):
            self.columns = replace(self.columns, prompts=True)
        if is_long_form(first, self.columns):
            items = join_rows(items, self.columns, self._seen)
        elif is_product(first):
            items = join_variants(items, self.columns, self._seen)
        entries = (self._entry(item, str(index)) for index, item in enumerate(items))
        merge = _merge_equal_tables if has_a_row_per_reference(first) else _merge_repeats
        yield from map(self._reviewed, merge(entries))
        self.review.report(self.name or "the tables")
        with located(self.name or "the tables"):
            self._given.check_text_column(self._seen)
            self._given.check_roles(self._seen)

    def read_all(self) -> Examples:
        """Return all the examples, or raise the error of the first bad table."""
        examples = []
        for entry in self:
            if entry.example is None:
                raise InputError(f"{entry.place}: {entry.error}")
            examples.append(entry.example)
        return Examples(examples, self.columns)

    def _reviewed(self, entry: Entry) -> Entry:
        if entry.reviews:
            entry.outcome = self.review.restore(entry.example, entry.reviews)
            if self.is_shop_export and self.sheet:  # sorting may have put a variant above its product's first row
                described = [self.sheet.added[DRAFT], *map(self.header.index, self.reference_columns)]
                entry.rows.sort(key=lambda row: not any(map(row.text, described)))
        return entry

    def _entry(self, item: Item, default_id: str) -> Entry:
        example = record_or_error(self._example, item.record, default_id)
        if isinstance(example, InputError):
            id = item.record.id if isinstance(item.record, Example) else item.cell("id")
            return Entry(id or default_id, item.place, list(item.rows), None, str(example), list(item.reviews))
        return Entry(example.id, item.place, list(item.rows), example, None, list(item.reviews))

    def _example(self, record: Any, default_id: str) -> Example:
        """Take one record through the steps that follow its format's reader."""
        if isinstance(record, InputError):
            raise record
        if self.columns.prompts and has_a_prompt(record):
            return prompt_example(self.columns.without_ignored(record, self._seen), default_id)
        if isinstance(record, Example) and prompt_of(record.table):
            self.columns = replace(self.columns, prompts=True)
            return record
        example = record
        if not isinstance(record, Example):
            record = self.columns.without_ignored(self._corpora.as_canonical(record), self._seen)
            example = to_example(record, default_id, self.columns)
        self._seen |= dict.fromkeys([*(slot["slot"] for slot in example.table), *example.extra])
        for slot in example.table if self._as_typed else ():
            slot["slot"] = self._as_typed.get(slot["slot"], slot["slot"])
        return self.columns.apply(example)


def read_examples(source: Any, columns: Columns = NO_ROLES, **options: Any) -> Examples:
    """Read all the tables of a source, and stop at the first bad one. The arguments are those of `Reader`."""
    return Reader(source, columns, **options).read_all()


def _merge_equal_tables(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Join all the entries that have the same table, wherever they stand, and number the results anew."""
    groups: dict[str, Entry] = {}
    for entry in entries:
        first = groups.setdefault(repr(entry.example.table) if entry.example else entry.place, entry)
        if first is not entry:
            _merge(first, entry)
        elif entry.example:
            entry.id = entry.example.id = str(len(groups) - 1)
    return iter(groups.values())


def _merge_repeats(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Take a spreadsheet's row that repeats the id and the table of the row above it as a further reference."""
    runs = groupby(entries, lambda entry: (entry.id, entry.example.table) if entry.rows and entry.example else object())
    return (reduce(_merge, run) for _, run in runs)


def _merge(first: Entry, other: Entry) -> Entry:
    if first.example and other.example:
        first.example.references += other.example.references
    first.rows += other.rows
    first.reviews += other.reviews
    return first
