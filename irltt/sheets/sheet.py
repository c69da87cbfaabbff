"""`Sheet` is a source of tables that has been opened once. Every command, recipe and trainer reads through it."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Literal

from irltt.errors import InputError, located
from irltt.faithfulness.matching import mentions
from irltt.sheets.drafts import MARKS, take_out
from irltt.sheets.entries import Entry, EntryBuilder, Form
from irltt.sheets.own_columns import APPROVED, GENERATED_TEXT, WITHOUT_DRAFTS, OwnColumns
from irltt.sheets.plan import ADDED, UNTRAINED, Plan
from irltt.sheets.review import left_out, plain, review_of
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.example import Example, column_key
from irltt.tables.feedback import FeedbackColumns, is_feedback_name
from irltt.tables.io.corpora import Corpora
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import Item, ReadOptions, record_or_error
from irltt.tables.io.notes import Notes
from irltt.tables.io.roles import roles_of
from irltt.tables.io.sources import open_source
from irltt.tables.prompts import are_prompts, prompt_of
from irltt.tables.records import is_canonical

Purpose = Literal["use", "train", "as written"]

_ROWS_TO_SURVEY, _DESCRIPTIONS_TO_SURVEY = 1000, 500


class Sheet:
    """A user's tables, with the role of each column and what a person has made of irltt's drafts.

    The source is read once. Going through the sheet gives an `Entry` for each table, and can be done many times.

    Args:
        source: A path, a name on the Hub, one record, or an iterable of records such as a `datasets.Dataset`.
        given: The roles that the user gives. Every column that they name must be in the source.
        saved: The roles that a model remembers. They may name columns that the source lacks, and `given` wins.
        purpose: To "use" a model, its plan stands. To "train", the descriptions may change it. "as written" makes
            no plan, for work that shows the tables to no model.
        finds_prompts: Whether records in TRL's formats are prompts, even if `saved` does not say so.
        expects_feedback: Whether a sheet's column `rating` is about its texts, and is not a fact.
        note: Where its notes go. One that serves several sheets says each thing once.
        options: The fields of `ReadOptions`.

    Example:
        >>> [entry] = Sheet([{"name": "Alva", "photo": "https://example.com/alva.jpg", "text": "Meet Alva."}])
        >>> entry.example.table, entry.example.references
        ([{'slot': 'name', 'value': 'Alva', 'row': 1}], ['Meet Alva.'])
    """

    def __init__(
        self,
        source: Any,
        given: Columns = NO_ROLES,
        *,
        saved: Columns = NO_ROLES,
        purpose: Purpose = "use",
        finds_prompts: bool = False,
        expects_feedback: bool = False,
        note: Notes | None = None,
        **options: Any,
    ) -> None:
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        self._place, self._note, self._language = self.name or "the tables", note or Notes(), options.get("language")
        self._items = open_source(source, ReadOptions(**options))
        self.grid = self._items if isinstance(self._items, Grid) else None
        if (head := next(iter(self._items), None)) is None and self.name:
            raise InputError(f"{self.name}: holds no tables")
        first = head.fields if head else {}
        self.own = OwnColumns.find(self._items, self._place) if first and not is_canonical(first) else OwnColumns()
        generated = column_key(self.own.names.get(GENERATED_TEXT, ""))
        self._takes_every_draft = bool(generated) and generated == column_key(given.text_column or "")
        self._given = replace(given, text_column=None) if self._takes_every_draft else given
        self._columns = self._roles(saved, roles_of(source), purpose)
        if self.own.names:
            first = {name: cell for name, cell in first.items() if name not in self.own.names.values()}
        with located(self._place):
            self._feedback = self._find_feedback(first, purpose, expects_feedback and not self.own.names)
            first = self._feedback.take_out(first)[0]
        is_a_prompt = head and isinstance(head.record, Example) and prompt_of(head.record.table)
        if is_a_prompt or (finds_prompts and are_prompts(first, self._columns)):
            self._columns = replace(self._columns, prompts=True)
        self.form = Form.of(first, self._columns)
        with located(self._place):  # a fault in a spreadsheet's header shows before any row is read
            if self.grid and not self.form.is_long:
                self._given.check_text_column(self.grid.names)
            references = self._columns.reference_columns(list(map(str, first))) if self.grid else []
            self.reference_columns = references and self.own.with_the_drafts_first(
                references, self._columns.text_column
            )
        self._header = {column_key(str(name)) for name in first if self._columns.role_of(str(name)) is None}
        self.plan = self._make_plan(saved, purpose)

    def _roles(self, saved: Columns, carried: Columns, purpose: Purpose) -> Columns:
        """Later wins: what the sheet was written with, the model's roles, a data set's own, and the user's."""
        stamped = self.own.columns
        if purpose == "use" and saved.plan:
            stamped, carried = replace(stamped, plan={}), replace(carried, plan={}, is_closed=False)
        return stamped.updated(saved).updated(carried).updated(self._given)

    def _find_feedback(self, first: Mapping[str, Any], purpose: Purpose, is_expected: bool) -> FeedbackColumns:
        """A text that was rejected must not be imitated however far down it stands, so training looks at every row."""
        if self.grid and not any(map(is_feedback_name, first)):
            return FeedbackColumns({})
        records = (item.fields for item in islice(self._items, None if purpose == "train" else _ROWS_TO_SURVEY))
        judged = (each for each in records if any(is_feedback_name(n) and each[n] not in (None, "") for n in each))
        found = FeedbackColumns.find(rows := list(judged), self._columns, is_expected)
        if names := [str(name) for key, name in found.names.items() if key != "completion"]:
            self._note(self._place, f"takes {' and '.join(names)} as what people made of the texts", logging.INFO)
        for name in ("label", "rating") if purpose == "train" and "prompt" in first else ():
            if name not in found.names and any(name in each and "completion" in each for each in rows):
                self._note(self._place, f"{name} holds no judgements that irltt knows, so every completion is imitated")
        return found

    def _make_plan(self, saved: Columns, purpose: Purpose) -> Plan | None:
        """A data set's own slots stay as they are, unless a model has learned that its tables have no others."""
        form, columns, has_drafts = self.form, self._columns, bool(self.own.drafts)
        if columns.prompts or (purpose == "as written"):
            return None
        if not form.is_flat:
            return Plan(columns, UNTRAINED) if purpose == "use" and saved.is_closed else None
        is_fixed = purpose == "use" and (saved.plan or has_drafts)
        hidden = self.grid.hidden_names if self.grid else ()
        unknown = "" if not is_fixed else UNTRAINED if saved.plan else ADDED
        plan = Plan(columns, unknown, form.is_shop, hidden, self.own.columns.plan)
        examples = self._sample(with_descriptions=not is_fixed)
        self._check_for_a_stray_review(examples)
        plan.survey(examples)
        if words := plan.in_words():
            self._note(self._place, words, logging.WARNING if plan.is_news() else logging.INFO)
        return plan

    def _sample(self, with_descriptions: bool) -> list[Example]:
        """Give the first tables, and enough of the described ones from further down."""
        items: Iterable[Item] = self._items
        if not self.form.is_joined:
            rest = iter(items)
            items = chain(
                list(islice(rest, _ROWS_TO_SURVEY)), filter(self._has_a_text, rest) if with_descriptions else ()
            )
        examples, described = list[Example](), 0
        for entry in self._unplanned(items, {}):
            if (example := entry.example) and described >= _DESCRIPTIONS_TO_SURVEY:
                example = replace(example, references=[])
            if example and (example.references or len(examples) < _ROWS_TO_SURVEY):
                examples.append(example)
                described += bool(example.references)
            elif example and described >= _DESCRIPTIONS_TO_SURVEY:
                break
        return examples

    def _has_a_text(self, item: Item) -> bool:
        names = self.reference_columns or record_or_error(self._columns.reference_columns, list(map(str, item.fields)))
        return isinstance(names, list) and any(map(item.fields.get, [*names, *self._feedback.names.values()]))

    def _check_for_a_stray_review(self, examples: list[Example]) -> None:
        """A "no" beside a text that does not speak of approval is what is left of a review."""
        marks = [(slot, each) for each in examples for slot in each.table if column_key(slot["slot"]) == APPROVED]
        if self.own.names or self._columns.role_of(APPROVED) or APPROVED in self._columns.told:
            return
        is_stated = any(m.spans for slot, each in marks for text in each.references for m in mentions([slot], text))
        if not is_stated and any(MARKS.get(slot["value"].lower()) is False and each.references for slot, each in marks):
            raise InputError(f"{self._place}: {WITHOUT_DRAFTS}; if it holds a fact, name it in --required-columns")

    @property
    def columns(self) -> Columns:
        """All the roles, as a model that is trained on this sheet saves them."""
        return self.plan.to_columns(self.form.is_flat) if self.plan else self._columns

    def __iter__(self) -> Iterator[Entry]:
        seen = dict.fromkeys([*(self.grid.names if self.grid else ()), *self.own.names.values()])
        known = set(self.plan.roles if self.plan else ())
        for entry in self._unplanned(self._items, seen):
            if self.plan and entry.example:
                example = record_or_error(self.plan.apply, entry.example)
                entry.example, entry.error = (
                    (None, str(example)) if isinstance(example, InputError) else (example, None)
                )
            yield entry
        with located(self._place):
            self._given.check_text_column(seen)
            self._given.check_roles(seen)
        if self.plan and (late := [name for name in self.plan.roles.keys() - known if name not in self.columns.told]):
            self._note(self._place, self.plan.in_words(late))

    def _unplanned(self, items: Iterable[Item], seen: dict[str, None]) -> Iterator[Entry]:
        """Yield the entries with all their columns but the ignored ones, and with their reviewed references."""
        grid, columns = self.grid, self._columns
        as_typed = grid.camel_case_names if grid and columns.camel_case else {}
        hidden = [as_typed.get(name, name) for name in grid.hidden_names] if grid else []
        builder = EntryBuilder(
            self.form, columns, Corpora(self.name, self._language, self._note), hidden, as_typed, seen, self._feedback
        )
        if self.own.names:
            items = (take_out(item, self.own, columns) for item in items)
        for entry in builder.entries(items):
            if entry.example and entry.review.rows:
                with located(entry.place):
                    entry.review = review_of(entry.example, entry.review.rows, self._header, self.own.drafts)
                if self._takes_every_draft:
                    cells = [row.cells[GENERATED_TEXT] for row in entry.review.rows]
                    entry.example.references = list(dict.fromkeys(filter(None, plain(cells, entry.cells))))
            yield entry

    def examples(self) -> Examples:
        """Return all the examples, or raise the error of the first bad table."""
        examples, counts = [], Counter[str]()
        for entry in self:
            if entry.example is None:
                raise InputError(f"{entry.place}: {entry.error}")
            examples.append(entry.example)
            counts.update(entry.review.counts() if entry.review.rows else ())
        if not self._takes_every_draft and (words := left_out(counts)):
            self._note(self._place, f"these are not taken as references: {words}")
        return Examples(examples, self.columns)


def read_examples(source: Any, given: Columns = NO_ROLES, **options: Any) -> Examples:
    """Read all the tables of a source, and stop at the first bad one. The arguments are those of `Sheet`."""
    return Sheet(source, given, **options).examples()
