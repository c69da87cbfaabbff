"""Build an entry for each table of a source: its example, or the reason why it could not be read."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby
from typing import Any

from irltt.errors import InputError
from irltt.sheets.drafts import State
from irltt.sheets.review import Review, plain
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Table
from irltt.tables.feedback import FeedbackColumns
from irltt.tables.io.corpora import Corpora, has_a_row_per_reference, is_from_a_corpus
from irltt.tables.io.formats.items import Item, Row, record_or_error
from irltt.tables.io.long_form import is_long_form, join_rows
from irltt.tables.io.products import has_variants, is_product, products
from irltt.tables.prompts import has_a_prompt, prompt_example, prompt_of
from irltt.tables.records import is_canonical, to_example


@dataclass
class Entry:
    """One table of a sheet.

    Attributes:
        rows: Its rows, if it is from a spreadsheet. The first takes its text.
        example: Its facts that may be told and its references, or `None` if it has an `error`.
        cells: Its slots before the plan was applied.
    """

    id: str
    place: str
    rows: list[Row]
    example: Example | None = None
    error: str | None = None
    review: Review = field(default_factory=Review)
    cells: Table = field(default_factory=list)

    def texts_to_keep(self, only_missing: bool) -> list[str]:
        """Return the texts that no new draft may replace: those that a person has settled on, or any description."""
        if self.example is None:
            return []
        drafts = [draft.cell for draft in self.review.drafts if draft.state.is_kept]
        settled = [*plain(drafts, self.cells), *self.review.withdrawn]
        keeps_own = only_missing or (self.review.mark and not self.review.drafts)
        return settled + [text for text in self.example.references if keeps_own and text not in settled]

    @property
    def texts(self) -> list[str]:
        """The texts to check: the drafts, reviewed or not, or else the user's own."""
        own = [*self.example.references, *self.review.withdrawn] if self.example else []
        return plain([draft.cell for draft in self.review.drafts], self.cells) or own

    @property
    def outdated_by(self) -> list[str]:
        """What has changed under a text that a person accepted."""
        return [change for draft in self.review.drafts if draft.state is State.OUTDATED for change in draft.changes]


@dataclass(frozen=True)
class Form:
    """The form of a source's records, as its first one shows it."""

    is_flat: bool  # a user's own columns, and neither a data set's slots nor a prompt
    is_long: bool
    is_shop: bool
    is_joined: bool  # whether the rows of one table may stand anywhere in the file
    repeats_tables: bool

    @classmethod
    def of(cls, first: Mapping[str, Any], columns: Columns) -> "Form":
        is_own = bool(first) and not is_from_a_corpus(first) and not (columns.prompts and has_a_prompt(first))
        is_long, is_flat = is_long_form(first, columns), is_own and not is_canonical(first)
        is_shop, repeats = is_flat and not is_long and is_product(first), has_a_row_per_reference(first)
        return cls(is_flat, is_long, is_shop, is_long or repeats or (is_shop and has_variants(first)), repeats)


@dataclass
class EntryBuilder:
    """Takes records through the steps that follow their format's reader.

    Attributes:
        hidden: The names of the columns that a workbook hides.
        as_typed: A spreadsheet's names in camel case, by their lower-case form.
        seen: Collects the names of all columns, as an ordered set.
    """

    form: Form
    columns: Columns
    corpora: Corpora
    hidden: Collection[str]
    as_typed: Mapping[str, str]
    seen: dict[str, None]
    feedback: FeedbackColumns

    def entries(self, items: Iterable[Item]) -> Iterator[Entry]:
        if self.form.is_long:
            items = join_rows(items, self.columns, self.seen)
        elif self.form.is_shop:
            items = products(map(self._with_typed_names, items), self.columns, self.hidden, self.form.is_joined)
        entries = (self._entry(item, str(index)) for index, item in enumerate(items))
        return _merge_equal_tables(entries) if self.form.repeats_tables else _merge_repeats(entries)

    def _with_typed_names(self, item: Item) -> Item:
        self.seen |= dict.fromkeys(map(str, item.fields))
        if not (self.as_typed and isinstance(item.record, Mapping)):
            return item
        return item._replace(record={self.as_typed.get(name, name): cell for name, cell in item.record.items()})

    def _entry(self, item: Item, default_id: str) -> Entry:
        example, review = record_or_error(self._example, item.record, default_id), Review(list(item.reviews))
        if isinstance(example, InputError):
            id = item.record.id if isinstance(item.record, Example) else item.cell("id")
            return Entry(id or default_id, item.place, list(item.rows), None, str(example), review)
        if not example.references:  # a text that someone did not like is still the user's own
            review.withdrawn = list(dict.fromkeys(each["text"] for each in example.feedback))
        return Entry(example.id, item.place, list(item.rows), example, None, review, example.table)

    def _example(self, record: Any, default_id: str) -> Example:
        if isinstance(record, InputError):
            raise record
        record, cells = self.feedback.take_out(record)
        example = self._without_feedback(record, default_id)
        if cells:
            self.feedback.add_to(example, cells)
        return example

    def _without_feedback(self, record: Any, default_id: str) -> Example:
        if self.columns.prompts and has_a_prompt(record):
            return prompt_example(self.columns.without_ignored(record, self.seen), default_id)
        if isinstance(record, Example) and prompt_of(record.table):
            return record
        example = record
        if not isinstance(record, Example):
            record = self.columns.without_ignored(self.corpora.as_canonical(record), self.seen)
            example = to_example(record, default_id, self.columns)
        self.seen |= dict.fromkeys([*(slot["slot"] for slot in example.table), *example.extra])
        for slot in example.table if self.as_typed else ():
            slot["slot"] = self.as_typed.get(slot["slot"], slot["slot"])
        return self.columns.apply(example)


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
        first.example.feedback += other.example.feedback
    first.rows += other.rows
    first.review = replace(first.review, rows=[*first.review.rows, *other.review.rows])
    return first
