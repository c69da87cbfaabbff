"""Read what a person has made of the drafts in a sheet, so that only a person's texts count as references."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from irltt.errors import InputError, located
from irltt.tables.cells import as_text
from irltt.tables.columns import Columns
from irltt.tables.example import Example, column_key
from irltt.tables.io.added_columns import APPROVED, DRAFT, GENERATED_TEXT, added_to_records, shows_generating
from irltt.tables.io.fingerprints import FINGERPRINT, is_garbled_copy, is_of_generated_text, is_same
from irltt.tables.io.formats.items import Item, Review, Row, up_to
from irltt.tables.io.formats.layout import ROWS_TO_JUDGE
from irltt.tables.io.formats.spreadsheet import Sheet
from irltt.tables.io.notes import note
from irltt.tables.markup import plain_texts
from irltt.tables.records import is_canonical

_YES = ("yes", "y", "x", "true", "1", "1.0", "ok", "approved", *"✓✔☑✅√🗸🗹")
_MARKS = {"": None} | dict.fromkeys(_YES, True) | dict.fromkeys(("no", "false", "0", "0.0"), False)
_UNMARKED_DRAFTS = (
    "came from irltt generate but has no column draft, so its drafts cannot be told from people's texts, and all count "
    "as references; empty those that nobody has checked"
)


@dataclass
class Outcome:
    """The texts of one table that are under review, sorted by what a person has made of them."""

    accepted: list[str] = field(default_factory=list)  # approved or edited, and so references
    unreviewed: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # a person's own with a "no": no references, yet never replaced


class ReviewFilter:
    """Takes irltt's columns and the texts under review out of a source's records, and gives back the accepted texts.

    The rows of a table are joined between these two steps, because a mark in one row may speak of a text in another.
    With `takes_drafts`, every text stays where it is. `seen` collects the names of the columns that are taken out.
    """

    def __init__(self, columns: Columns, takes_drafts: bool, seen: dict[str, None]) -> None:
        self._columns, self._takes_drafts, self._seen = columns, takes_drafts, seen
        self._left_out: Counter[str] = Counter()
        self.has_drafts = self._has_unmarked_drafts = False  # known once all is read

    def strip(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items with only what the user gave, and with the review of each."""
        return self._of_sheet(items) if isinstance(items, Sheet) else self._of_records(iter(items))

    def restore(self, example: Example | None, reviews: Sequence[Review]) -> Outcome:
        """Add the accepted texts of a table to its references."""
        outcome = _outcome(reviews)
        if example and not self._takes_drafts:
            accepted = plain_texts(map(as_text, outcome.accepted), example.table)
            example.references += [text for text in accepted if text not in example.references]
            self._left_out["unreviewed draft"] += len(outcome.unreviewed)
            self._left_out["rejected text"] += len(outcome.rejected) + len(outcome.withdrawn)
        return outcome

    def report(self, place: str) -> None:
        """Say how many texts did not become references, or that the drafts cannot be told from the others."""
        if counts := +self._left_out:
            listed = " and ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items())
            taken = "was not taken as a reference" if counts.total() == 1 else "were not taken as references"
            note(place, f"{listed} {taken}; a draft counts once you edit it, or write yes in the column approved")
        has_texts = any(self._columns.reference_columns([name]) for name in self._seen if self._has_unmarked_drafts)
        if has_texts and not self._takes_drafts:
            note(place, _UNMARKED_DRAFTS)

    def review_of(self, row: Row, sheet: Sheet) -> Review | None:
        """Read the review in one row, if the sheet has irltt's column `draft`."""
        return self._review(row.place, sheet.names, _padded(row, sheet), sheet.added) if DRAFT in sheet.added else None

    def _review(self, place: str, names: list[str], cells: list[Any], added: dict[str, int]) -> Review:
        with located(place):
            return _read_review(cells, added, [names.index(name) for name in self._columns.reference_columns(names)])

    def _of_sheet(self, sheet: Sheet) -> Iterator[Item]:
        # The sheet has dropped the other added columns itself, as they may share a name with a column of the user's.
        dropped = [sheet.names[column] for key, column in sheet.added.items() if key == GENERATED_TEXT]
        for item in sheet:
            if sheet.added:
                item = self._without_texts(item, sheet.names, _padded(item.rows[0], sheet), sheet.added)
            yield self._without_columns(item, dropped)

    def _of_records(self, items: Iterator[Item]) -> Iterator[Item]:
        """Treat records as a sheet's rows. Only those with a draft show that the columns of review are irltt's."""
        first = list(islice(items, ROWS_TO_JUDGE))
        if any(DRAFT in record for record in _flat(first)) and not any(item.cell(DRAFT) for item in first):
            first += up_to(items, lambda item: item.cell(DRAFT))
        shared = added_to_records(_flat(first))
        for item in chain(first, items):
            if (flat := _flat([item])) and (added := shared if DRAFT in shared else added_to_records(flat)):
                names = list(dict.fromkeys([*item.record, *added.values()]))
                positions = {key: names.index(name) for key, name in added.items()}
                item = self._without_texts(item, list(map(str, names)), list(map(item.record.get, names)), positions)
                item = self._without_columns(item, list(added.values()))
            yield item

    def _without_texts(self, item: Item, names: list[str], cells: list[Any], added: dict[str, int]) -> Item:
        if DRAFT not in added:
            self._has_unmarked_drafts |= GENERATED_TEXT not in added and shows_generating(cells, added)
            return item
        self.has_drafts = True
        self._takes_drafts |= GENERATED_TEXT in added and self._is_text_column(names[added[GENERATED_TEXT]])
        review, record = self._review(item.place, names, cells, added), item.record
        if isinstance(record, Mapping) and not self._takes_drafts:
            for name in (names[column] for column in review.texts):  # which several columns may share
                others = [cells[at] for at, other in enumerate(names) if other == name and at not in review.texts]
                record = {**record, name: others or ""}
        return item._replace(record=record, reviews=[review])

    def _without_columns(self, item: Item, added: list[str]) -> Item:
        """Drop the columns that irltt added, except the one that the user names as `text_column`."""
        self._seen |= dict.fromkeys(added)
        dropped = [name for name in added if not self._is_text_column(name)]
        if not dropped or not isinstance(item.record, Mapping):
            return item
        return item._replace(record={name: cell for name, cell in item.record.items() if name not in dropped})

    def _is_text_column(self, name: str) -> bool:
        return column_key(name) == column_key(self._columns.text_column or "")


def _padded(row: Row, sheet: Sheet) -> list[str]:
    return [row.text(column) for column in range(len(sheet.names))]


def _flat(items: list[Item]) -> list[Any]:
    return [item.record for item in items if isinstance(item.record, Mapping) and not is_canonical(item.record)]


def _read_review(cells: Sequence[Any], added: Mapping[str, int], references: Sequence[int]) -> Review:
    """Read one row, given the positions of the columns that irltt added and of those with descriptions."""
    mark = _mark(cells[added[APPROVED]]) if APPROVED in added else None
    fingerprint = as_text(cells[added[DRAFT]]).lower()
    texts = [cell if isinstance(cell, str) else "" for cell in cells]
    generated = [added[GENERATED_TEXT]] if GENERATED_TEXT in added else []
    if not fingerprint:
        marked = references if mark is not None else ()
        return Review(mark, "", _with_words(texts, generated) or _with_words(texts, marked))
    if not FINGERPRINT.fullmatch(fingerprint):
        raise InputError(f"{fingerprint!r:.40} in the column draft is not irltt's fingerprint; restore it, or empty it")
    home = generated if is_of_generated_text(fingerprint) else references[:1]
    found = _with_words(texts, home)
    if any(is_same(text, fingerprint) or is_garbled_copy(text, fingerprint) for text in found.values()):
        return Review(mark, fingerprint, found, True)
    # Columns may have been renamed or moved. Beside generated_text, though, the same words are the user's own.
    elsewhere = [] if home and home == generated else range(len(texts))
    moved = [column for column in elsewhere if texts[column] and is_same(texts[column], fingerprint)]
    return Review(mark, fingerprint, _with_words(texts, moved[:1]) or found, bool(moved))


def _mark(cell: Any) -> bool | None:
    word = as_text(cell).lower().removesuffix("\ufe0f")  # which makes a tick an emoji
    if word not in _MARKS:
        raise InputError(f"{as_text(cell)!r:.40} in the column approved is neither yes nor no; write one, or empty it")
    return _MARKS[word]


def _with_words(texts: Sequence[str], columns: Sequence[int]) -> dict[int, str]:
    return {column: texts[column] for column in columns if plain_texts([texts[column]])[0].strip()}


def _outcome(reviews: Sequence[Review]) -> Outcome:
    """Decide on the texts in the rows of one table. Several may hold the same text, and a mark in one is enough."""
    marks: dict[tuple[str, bool, bool], set[bool | None]] = {}
    for review in reviews:
        for text in review.texts.values():
            marks.setdefault((text, bool(review.fingerprint), review.is_untouched), set()).add(review.mark)
    beside = {review.mark for review in reviews if not review.texts and not review.fingerprint}  # as in a variant's row
    is_edited = any(is_draft and not is_untouched for _, is_draft, is_untouched in marks)
    outcome = Outcome()
    for (text, is_draft, is_untouched), own in marks.items():
        if is_untouched and is_edited:  # a copy in another row, which the edit has outdated
            continue
        if False in (said := own - {None} or beside):
            (outcome.rejected if is_draft else outcome.withdrawn).append(text)
        else:
            (outcome.unreviewed if is_untouched and True not in said else outcome.accepted).append(text)
    return outcome
