"""The column `irltt_row` holds a stamp for each table, so that irltt need not guess at a sheet that it wrote."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from irltt.errors import InputError
from irltt.tables.io.formats.items import STAMP_COLUMN

_VERSION = 1
_START = '{"irltt":'


@dataclass
class Stamp:
    """What irltt knew of a table when it last wrote its row.

    Attributes:
        added: The names of irltt's columns in this sheet.
        facts: The values of each column that could be told. A column that no stamp has is not told.
        allowed: Those of these columns that a text need not state.
        roles: The roles that the user gave, by their option.
        draft: The fingerprint of the machine's text, which also says whether it stands in `generated_text`.
        column: Otherwise, the user's column in which it stands.
        beside: The fingerprint of the user's own description, if the draft stands beside one.
        exact: A digest of that text, which any change alters.
        was: What the draft's cell held before, such as a picture in HTML.
        held: The digest of a text that needs a new approval, or an edit, before it counts.
        rejected: The digests of its earlier drafts that got a no, which are never offered again.
        ready, sampled: Whether the judge passed the draft, and the size of the audit's sample if it is in that.
        encoding, delimiter: Those of the user's own CSV file, where this sheet has others.
        seal: In the first stamp of a CSV file, the proof that nobody has changed the file; see `irltt/outputs.py`.
    """

    added: list[str]
    facts: dict[str, list[str]] = field(default_factory=dict)
    allowed: list[str] = field(default_factory=list)
    roles: dict[str, str | list[str]] = field(default_factory=dict)
    draft: str = ""
    column: str = ""
    beside: str = ""
    exact: str = ""
    was: str = ""
    held: str = ""
    rejected: list[str] = field(default_factory=list)
    ready: bool = False
    sampled: int = 0
    encoding: str = ""
    delimiter: str = ""
    seal: str = ""

    def to_cell(self) -> str:
        """Write ASCII alone, which comes through whichever encoding the sheet is saved in."""
        return json.dumps({"irltt": _VERSION} | {k: v for k, v in asdict(self).items() if v}, separators=(",", ":"))

    @classmethod
    def from_cell(cls, cell: str) -> "Stamp":
        try:
            content: Mapping[str, Any] = json.loads(cell)
            version = content["irltt"]
            stamp = _adapter().validate_python(content) if version == _VERSION else None
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(f"the cell in the column {STAMP_COLUMN} is damaged; restore it, or empty it") from error
        if stamp is None:
            raise InputError(f"was written in format {version!r:.10}, and this irltt reads {_VERSION}; upgrade irltt")
        return stamp


def is_stamp(cell: Any) -> bool:
    return isinstance(cell, str) and cell.startswith(_START)


@cache
def _adapter() -> Any:
    from pydantic import TypeAdapter  # slow to import

    return TypeAdapter(Stamp)
