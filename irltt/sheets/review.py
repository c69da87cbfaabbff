"""Decide what a person has made of a table's drafts, so that only a person's texts count as references."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from irltt.errors import InputError
from irltt.sheets.changes import changed_columns, newly_unsupported, outdating
from irltt.sheets.drafts import Draft, State, Taken
from irltt.sheets.fingerprints import FINGERPRINT, digest_of, fingerprint_of, has_the_words
from irltt.sheets.stamps import Stamp
from irltt.tables.cells import as_text
from irltt.tables.example import Example, Feedback, Table
from irltt.tables.feedback import choice
from irltt.tables.markup import plain_texts

_WITHDRAWN = "withdrawn"
_NO_REFERENCES = {
    "unreviewed": "{} unreviewed draft(s), which count once you edit them or write yes in the column approved",
    "rejected": "{} rejected draft(s)",
    "disputed": "{} edited text(s) beside a no, which count once you empty the no",
    "outdated": "{} text(s) whose rows have changed since, which count once you mend them or approve them anew",
    _WITHDRAWN: "{} of your own text(s) beside a no",
}


@dataclass
class Review:
    """The review of one table.

    Attributes:
        rows: What each of its rows has in irltt's columns.
        drafts: The machine's texts, each once.
        withdrawn: The user's own texts that have a "no". They are no references, and yet are never replaced.
    """

    rows: Sequence[Taken] = ()
    drafts: list[Draft] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)

    @property
    def stamp(self) -> Stamp | None:
        return next((row.stamp for row in self.rows if row.stamp), None)

    @property
    def mark(self) -> bool | None:
        """A yes or a no in any of a table's rows is enough, and a no wins."""
        return min((row.mark for row in self.rows if row.mark is not None), default=None)

    def mark_of(self, draft: Draft) -> bool | None:
        """A mark beside another draft of the same table, such as a variant's own, does not count."""
        rows = [row for row in self.rows if not row.drafts or any(_are_copies(draft, other) for other in row.drafts)]
        return Review(rows).mark

    @property
    def has_own_text(self) -> bool:
        return any(text.strip() for row in self.rows for text in plain_texts(row.own_texts))

    def cell(self, key: str) -> str:
        return next((text for row in self.rows if (text := row.cells.get(key))), "")

    def counts(self) -> Counter[str]:
        return Counter([draft.state.value for draft in self.drafts] + [_WITHDRAWN] * len(self.withdrawn))


def review_of(example: Example, rows: Sequence[Taken], header: Collection[str], digests: Collection[str]) -> Review:
    """Judge the drafts of a table, and bring its references into line. `digests` are those of all drafts."""
    review = Review(rows)
    drafts = list({draft.cell: draft for row in rows for draft in row.drafts}.values())
    edits = [draft for draft in drafts if draft.is_edited]
    review.drafts = edits + [draft for draft in drafts if not any(_are_copies(draft, edit) for edit in edits)]
    if review.mark and not edits and _has_a_newer_text(example, review.stamp):  # the yes is for that text
        review.drafts = []
    changed = changed_columns(review.stamp, example.table, header) if review.stamp else {}
    if changed:
        _check_is_in_its_row(review, digests)
    for draft in review.drafts:
        [text] = plain([draft.cell], example.table)
        if review.stamp:
            draft.changes = outdating(changed, review.stamp.allowed, example.table, text)
        elif draft.is_edited is False and any("unsupported" in row.cells for row in rows):
            draft.changes = newly_unsupported(example.table, text, review.cell("unsupported"))
        draft.state = _state(draft, review)
        if draft.state is State.ACCEPTED and text not in example.references:
            example.references.append(text)
        example.feedback += _feedback(draft, text, example.table)
        example.rejected += [digest_of(text)] * (draft.state is State.REJECTED)
    example.rejected = list(dict.fromkeys([*(review.stamp.rejected if review.stamp else ()), *example.rejected]))
    if review.mark is False and not review.drafts:
        marked = plain([text for row in rows if row.mark is False for text in row.own_texts], example.table)
        review.withdrawn = [text for text in example.references if text in marked] or example.references
        example.references = [text for text in example.references if text not in review.withdrawn]
        example.feedback += [Feedback(text=text, kind="label", value=0.0) for text in review.withdrawn]
    return review


def was_rejected(example: Example, text: str) -> bool:
    """Tell whether a person has said no to this very text, in any round."""
    return bool(text and example.rejected) and digest_of(plain([text], example.table)[0]) in example.rejected


def _feedback(draft: Draft, text: str, table: Table) -> list[Feedback]:
    """An edit beats its draft, and a yes beats a no. A text whose row has changed says nothing of the row as it is."""
    if draft.changes or draft.state not in (State.ACCEPTED, State.REJECTED):
        return []
    if not draft.is_edited:
        return [Feedback(text=text, kind="label", value=float(draft.state is State.ACCEPTED))]
    written = [] if FINGERPRINT.fullmatch(draft.origin.lower()) else plain([draft.origin], table)
    return choice([text], written) if any(written) and written != [text] else []


def plain(cells: Sequence[str], table: Table) -> list[str]:
    return plain_texts(map(as_text, cells), table)


def own_fingerprint(example: Example) -> str:
    return fingerprint_of(" ".join(sorted(example.references)), False)


def _has_a_newer_text(example: Example, stamp: Stamp | None) -> bool:
    """Tell whether a person has written or changed their own description since the draft was put beside it."""
    if not (stamp and stamp.exact and not stamp.column and example.references):
        return False
    return not (stamp.beside and has_the_words(" ".join(sorted(example.references)), stamp.beside))


def _are_copies(one: Draft, other: Draft) -> bool:
    return one.origin == other.origin or not (one.origin and other.origin)


def _state(draft: Draft, review: Review) -> State:
    mark = review.mark_of(draft)
    is_held = draft.is_edited is None or (review.stamp and review.stamp.held == digest_of(draft.cell))
    if mark is False:
        return State.DISPUTED if draft.is_edited else State.REJECTED
    if mark is None and is_held:
        return State.OUTDATED
    if mark is None and not draft.is_edited:
        return State.UNREVIEWED
    return State.OUTDATED if draft.changes else State.ACCEPTED


def _check_is_in_its_row(review: Review, digests: Collection[str]) -> None:
    """If only some columns were sorted, every draft would look like an edit of another."""
    cells = [*(draft.cell for draft in review.drafts), *(text for row in review.rows for text in row.own_texts)]
    if review.stamp and any(digest in digests and digest != review.stamp.exact for digest in map(digest_of, cells)):
        raise InputError("has another row's draft, as if it was sorted without irltt's columns; undo that sorting")


def left_out(counts: Counter[str]) -> str:
    """Say which texts are no references, given the sum of the reviews' counts."""
    return "; ".join(words.format(counts[kind]) for kind, words in _NO_REFERENCES.items() if counts[kind])
