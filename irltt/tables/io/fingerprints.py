"""Mark a machine's text with a fingerprint, which tells later whether a person has changed its words.

A fingerprint such as `t-3fa9c1-0b77de` starts with a letter, so that no spreadsheet takes it for a number or a date.
The letter says where the text stands. The first hash is of the text, and the second of the part of it that survives
being saved in a wrong encoding.
"""

import hashlib
import re
import unicodedata

from irltt.tables.markup import plain_texts

FINGERPRINT = re.compile(r"[gt]-[0-9a-f]{6}-[0-9a-f]{6}", re.IGNORECASE)

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys('"`´‘’‚‛“”„‟«»‹›′″', "'") | dict.fromkeys("‐‑‒–—−", "-") | {"…": "..."}  # noqa: RUF001
)
_BLANK = re.compile(r"_x000D_|[\x00-\x20]")
_FRAGILE = re.compile(r"""[^!-~]|["'`?-]""")
_LAST_LATIN = "\u036f"


def fingerprint_of(cell: str, in_generated_text: bool) -> str:
    """Return the fingerprint of the text in `cell`, or nothing if it has no words."""
    text = _without_blanks(cell)
    return f"{'g' if in_generated_text else 't'}-{_exact(text)}-{_sturdy(text)}" if text else ""


def is_of_generated_text(fingerprint: str) -> bool:
    return fingerprint.startswith("g")


def is_same(cell: str, fingerprint: str) -> bool:
    """Tell whether `cell` has the text, whatever became of its white space, quotation marks, dashes and HTML tags."""
    return _exact(_without_blanks(cell)) == fingerprint.split("-")[1]


def is_garbled_copy(cell: str, fingerprint: str) -> bool:
    """Tell whether `cell` has the text as a wrong encoding leaves it, with "Malm?" or "MalmÃ¶" for "Malmö"."""
    text = _without_blanks(cell)
    # Letters of another script have come through whole, and the second hash would miss an edit among them.
    is_intact = any(letter > _LAST_LATIN and letter.isalpha() for letter in text)
    return not is_intact and _sturdy(text) == fingerprint.split("-")[2]


def _without_blanks(cell: str) -> str:
    return _BLANK.sub("", unicodedata.normalize("NFC", plain_texts([cell])[0]))


def _exact(text: str) -> str:
    return _hash("".join(text.translate(_TYPOGRAPHY).split()).lstrip("'"))  # an apostrophe may guard a formula


def _sturdy(text: str) -> str:
    return _hash(" ".join(_FRAGILE.sub(" ", text).split()))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
