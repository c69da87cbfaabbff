"""Name the columns that irltt adds to a sheet, and tell them from a user's columns of the same names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from irltt.errors import InputError, located
from irltt.faithfulness.checks import PROBLEMS
from irltt.sheets.fingerprints import FINGERPRINT, digest_of
from irltt.sheets.stamps import Stamp, is_stamp
from irltt.tables.cells import as_texts
from irltt.tables.columns import ALLOWED, NO_ROLES, REQUIRED, Columns
from irltt.tables.example import column_key
from irltt.tables.io.formats.items import STAMP_COLUMN, Item, record_or_error
from irltt.tables.io.roles import read_roles

GENERATED_TEXT, STAMP = "generated_text", STAMP_COLUMN
CHECK_COLUMNS = ("missing", "unsupported", "problems", "error")
JUDGE_COLUMNS = ("doubtful", "support", "coverage", "verdict")
_QUALITY_COLUMNS = ("contradicted", "pitch", "fluency", "quality")  # a group by itself, as older sheets lack them
JUDGED_COLUMNS = (*JUDGE_COLUMNS, *_QUALITY_COLUMNS)
AUDIT = "audit"
REVIEW_COLUMNS = REPAIRS, APPROVED, DRAFT = "repairs", "approved", "draft"
KEPT = "kept"  # the verdict on a text that a person wrote or approved

_GROUPS = ((GENERATED_TEXT, *CHECK_COLUMNS), JUDGE_COLUMNS, (*_QUALITY_COLUMNS, AUDIT), REVIEW_COLUMNS)
_KEYS = [key for group in _GROUPS for key in group]
_PREFIX = "irltt_"
_ROWS_TO_JUDGE = 1000

WITHOUT_DRAFTS = (
    "has the column approved but no column draft, so irltt's drafts cannot be told from your own texts; restore that "
    "column or, if every text that is left is yours, delete the column approved too"
)


@dataclass
class OwnColumns:
    """The columns that irltt has added to a sheet, and what its stamps say of the user's.

    Attributes:
        names: The name that each column has in the sheet, by its usual name.
        columns: The roles with which the sheet was written. Their plan has only the columns that were told.
        drafts: The digests of all the drafts.
        text_column: The `column_key` of the user's column that holds drafts, if one does.
        header: The `column_key` of each column.
        encoding, delimiter: As in `Stamp`.
    """

    names: dict[str, str] = field(default_factory=dict)
    columns: Columns = NO_ROLES
    drafts: set[str] = field(default_factory=set)
    text_column: str = ""
    header: Collection[str] = ()
    encoding: str = ""
    delimiter: str = ""

    @classmethod
    def find(cls, items: Iterable[Item], place: str) -> "OwnColumns":
        """Look through a source's flat records. Only one with a name or a stamp of irltt's is read to its end."""
        head = [item.fields for item in islice(items, _ROWS_TO_JUDGE)]
        header = {column_key(str(name)): name for record in head for name in record}
        stamped = [name for record in head[:100] for name, cell in record.items() if is_stamp(cell)]
        name = header.get(column_key(STAMP)) or next(iter(stamped), None)
        if name and (own := cls._from_stamps(items, name, header, place)):
            return own
        names = _without_stamps(items, header, head) | ({STAMP: name} if name else {})
        if DRAFT in names and APPROVED not in names:
            raise _lost_review(place, str(names[DRAFT]).lower().replace(DRAFT, APPROVED))
        if APPROVED in names and DRAFT not in names:
            raise InputError(f"{place}: {WITHOUT_DRAFTS}")
        return cls(names)

    @classmethod
    def _from_stamps(
        cls, items: Iterable[Item], name: str, header: Mapping[str, str], place: str
    ) -> "OwnColumns | None":
        own, added, plan, roles = cls(header=header), dict[str, str](), dict[str, str](), dict[str, Any]()
        for item in items:
            if cell := last_text(item.fields.get(name)):
                with located(item.place):
                    stamp = Stamp.from_cell(cell)
                added |= {each.removeprefix(_PREFIX): each for each in stamp.added}
                plan |= {column: ALLOWED if column in stamp.allowed else REQUIRED for column in stamp.facts}
                roles, own.encoding = roles or stamp.roles, own.encoding or stamp.encoding
                own.text_column, own.delimiter = own.text_column or stamp.column, own.delimiter or stamp.delimiter
                own.drafts |= {stamp.exact} - {""}
        own.names = {key: header[column_key(each)] for key, each in added.items() if column_key(each) in header}
        if APPROVED in added and APPROVED not in own.names:
            raise _lost_review(place, added[APPROVED])
        own.names = {key: each for key, each in own.names.items() if key in _KEYS} | {STAMP: name}
        own.columns = read_roles(**roles).updated(Columns(plan=plan))
        return own if added else None

    def with_the_drafts_first(self, references: list[str], text_column: str | None) -> list[str]:
        """Order the columns of descriptions, and refuse any that would take the place of the one with the drafts."""
        ordered = sorted(references, key=lambda name: column_key(name) != self.text_column)
        if not self.text_column or column_key(next(iter(ordered), "")) == self.text_column:
            return ordered
        if self.text_column in self.header:
            cure = "review and export those first, and start from the exported file"
            raise InputError(f"has drafts in the column {self.text_column}, which is not the text column; {cure}")
        return ordered if text_column != self.columns.text_column else []  # it was renamed, and the user has said so

    def to_add(self, keys: Collection[str], header: Collection[str]) -> dict[str, str]:
        """Name those of these columns that the sheet lacks. A group gets a prefix if the user has one of its names."""
        taken, names = set(map(column_key, header)), {}
        for group in _GROUPS:
            present = [column_key(self.names[key]) != column_key(key) for key in group if key in self.names]
            has_prefix = present[0] if present else any(column_key(key) in taken for key in group)
            for key in (key for key in group if key in keys and key not in self.names):
                names[key] = _PREFIX * (has_prefix or column_key(key) in taken) + key
        return names if STAMP in self.names else names | {STAMP: STAMP}


def _lost_review(place: str, name: str) -> InputError:
    cure = "give it that name again or, if you deleted it, add an empty one"
    return InputError(f"{place}: has irltt's drafts, but not its column {name}, which holds your review; {cure}")


def last_text(cell: Any) -> str:
    """Read one of irltt's cells. Of two columns with one name, the last is the one that it added."""
    cell = cell[-1] if isinstance(cell, list) and cell else cell
    texts = record_or_error(as_texts, cell)
    return texts[0] if isinstance(texts, list) and texts else ""


def _without_stamps(items: Iterable[Item], header: Mapping[str, str], head: list[Any]) -> dict[str, str]:
    """Find irltt's columns in a sheet that has lost its stamps, or is older than they are."""
    plain = {key: header[column_key(key)] for key in _KEYS if column_key(key) in header}
    found = {key: header[column_key(_PREFIX + key)] for key in _KEYS if column_key(_PREFIX + key) in header}
    checks, judged, qualities, reviewed = (
        {} if found.keys() & {*group} - {REPAIRS} else {key: plain[key] for key in group if key in plain}
        for group in _GROUPS
    )
    has_drafts = DRAFT in found or (DRAFT in reviewed and any(_holds_drafts(items, reviewed[DRAFT])))
    verdicts = {last_text(record.get(judged.get("verdict"))) for record in head} - {""}
    if len(judged) > 1 and ("doubtful" in judged or (verdicts and verdicts <= {"ready", "review", KEPT})):
        found = judged | found
    if len(qualities.keys() & {"contradicted", "fluency"}) == 2:
        found = qualities | found
    is_vouched_for = (has_drafts or found.keys() & {*JUDGE_COLUMNS}) and not checks.keys() <= {"problems", "error"}
    if is_vouched_for or _are_findings(checks, head):
        found = checks | found
    order = list(header.values())
    first = min((order.index(name) for name in found.values()), default=len(order))
    if has_drafts or (APPROVED in reviewed and order.index(reviewed[APPROVED]) > first):  # a user's own comes before
        found = {key: name for key, name in reviewed.items() if key != REPAIRS or "verdict" in found} | found
    return found


def _holds_drafts(items: Iterable[Item], name: str) -> Iterator[bool]:
    """A draft is a fingerprint, or a text that another cell of its row has too. A ship's is neither."""
    for item in items:
        draft = last_text(item.fields.get(name))
        copies = (cell for other, cell in item.fields.items() if other != name and isinstance(cell, str))
        yield bool(FINGERPRINT.fullmatch(draft)) or (" " in draft and digest_of(draft) in map(digest_of, copies))


def _are_findings(checks: Mapping[str, str], head: list[Any]) -> bool:
    if not checks.keys() >= {*CHECK_COLUMNS[:3]}:
        return False
    cells = [record.get(checks["problems"]) for record in head]
    said = [text for text in map(last_text, cells) if text]
    are_ours = all(any(problem in text for problem in PROBLEMS) for text in said)
    return GENERATED_TEXT in checks or (are_ours and (bool(said) or "error" in checks or [] in cells))
