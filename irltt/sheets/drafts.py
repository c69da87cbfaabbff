"""Take irltt's cells and the machine's texts out of a record, and tell whether a person has changed those texts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from more_itertools import always_iterable

from irltt.errors import InputError, located
from irltt.sheets.fingerprints import FINGERPRINT, digest_of, has_the_words, is_of_generated_text
from irltt.sheets.own_columns import APPROVED, DRAFT, GENERATED_TEXT, STAMP, OwnColumns, last_text
from irltt.sheets.stamps import Stamp
from irltt.tables.columns import Columns
from irltt.tables.io.formats.items import Item, Row
from irltt.tables.markup import plain_texts

_YES = ("yes", "y", "x", "true", "1", "1.0", "ok", "approved", *"✓✔☑✅√🗸🗹")
MARKS = {"": None} | dict.fromkeys(_YES, True) | dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_MARKED_UP_WORDS = re.compile(r"<(?:a|b|strong|em|i|u)(?:\s[^<>]*)?>\s*[^<\s]", re.IGNORECASE)


class State(Enum):
    """What a person's review has made of a draft."""

    UNREVIEWED = "unreviewed"
    REJECTED = "rejected"
    ACCEPTED = "accepted"  # approved or edited, and so a reference
    DISPUTED = "disputed"  # edited, but beside a "no"
    OUTDATED = "outdated"  # accepted, but its row has changed since

    @property
    def is_kept(self) -> bool:
        """Whether the text is a person's work, which no new draft may replace."""
        return self not in (State.UNREVIEWED, State.REJECTED)


@dataclass
class Draft:
    """A machine's text, as it now stands in the sheet.

    Attributes:
        cell: The text, which a person may have edited.
        column: The name of its column.
        is_edited: `None` if the sheet has no record of what the machine wrote.
        origin: The cell of the column `draft`, which is the same for all the copies of one text.
        changes: What has changed in its row since, as phrases such as "price was £41".
    """

    cell: str
    column: str
    is_edited: bool | None
    origin: str = ""
    state: State = State.UNREVIEWED
    changes: list[str] = field(default_factory=list)


@dataclass
class Taken:
    """What was taken out of one row: irltt's cells by their usual names, and the drafts."""

    row: Row | None
    cells: dict[str, str]
    mark: bool | None
    stamp: Stamp | None
    drafts: list[Draft]
    own_texts: list[str]  # the user's own descriptions, which stay in the record


def take_out(item: Item, own: OwnColumns, columns: Columns) -> Item:
    """Return the item with only what the user gave, and with the rest as its one review."""
    cells = {key: last_text(item.fields.get(name)) for key, name in own.names.items()}
    record = dict(item.fields)
    for name in own.names.values():
        if isinstance(cell := record.pop(name, None), list) and item.rows:  # the user has a column of that name too
            record[name] = cell[:-1]
    with located(item.place):
        stamp = Stamp.from_cell(cells[STAMP]) if cells.get(STAMP) else None
        references = own.with_the_drafts_first(columns.reference_columns(list(map(str, record))), columns.text_column)
        drafts = _drafts(record, cells, stamp, own, references)
        mark = _mark(cells.get(APPROVED, ""))
    for name in (draft.column for draft in drafts if draft.column in references):
        record[name] = record[name][1:] if isinstance(record[name], list) else ""
    texts = [cell for name in references for cell in always_iterable(record[name]) if isinstance(cell, str)]
    taken = Taken(item.rows[0] if item.rows else None, cells, mark, stamp, drafts, texts)
    is_whole = isinstance(item.record, Mapping)
    return item._replace(record=record if is_whole else item.record, cells=record, reviews=[taken])


def _drafts(
    record: Mapping[str, Any], cells: Mapping[str, str], stamp: Stamp | None, own: OwnColumns, references: list[str]
) -> list[Draft]:
    written, beside = cells.get(DRAFT, ""), cells.get(GENERATED_TEXT, "")
    fingerprint = written.lower() if FINGERPRINT.fullmatch(written) else stamp.draft if stamp else ""
    written = "" if FINGERPRINT.fullmatch(written) else written
    drafts, is_beside = [], is_of_generated_text(fingerprint) if fingerprint else bool(beside)
    if fingerprint or written:
        if not (GENERATED_TEXT in own.names if is_beside else references):
            name = GENERATED_TEXT if is_beside else own.text_column or "of descriptions"
            cure = "give it its name again" + ", or name it with --text-column (text_column)" * (not is_beside)
            raise InputError(f"has a draft, but the column {name} that held it is gone; {cure}")
        column = own.names[GENERATED_TEXT] if is_beside else references[0]
        cell = beside if is_beside else last_text(next(always_iterable(record[column]), ""))
        if _has_words(cell):
            drafts.append(Draft(cell, column, _is_edited(cell, written, fingerprint, stamp), cells.get(DRAFT, "")))
    if _has_words(beside) and not (drafts and is_beside):  # no machine wrote it, if the sheet keeps track of that
        drafts.append(Draft(beside, own.names[GENERATED_TEXT], True if APPROVED in own.names else None))
    return drafts


def _is_edited(cell: str, written: str, fingerprint: str, stamp: Stamp | None) -> bool:
    is_alike, exact = digest_of(cell) == digest_of(written), stamp and stamp.exact
    if digest_of(cell) == exact:
        if written and not is_alike:
            raise InputError("the column draft has been edited, and the text has not; move your edit to the text")
        return False
    if written:  # if both have changed alike, a replacement in all cells did it, or else a wrong encoding
        return not is_alike or bool(fingerprint and not has_the_words(cell, fingerprint))
    return bool(exact or _MARKED_UP_WORDS.search(cell)) or not has_the_words(cell, fingerprint)


def _has_words(cell: str) -> bool:
    return bool(plain_texts([cell])[0].strip())


def _mark(cell: str) -> bool | None:
    if (word := cell.lower().removesuffix("\ufe0f")) not in MARKS:  # that character makes a tick an emoji
        raise InputError(f"{cell!r:.40} in the column approved is neither yes nor no; write one, or empty it")
    return MARKS[word]
