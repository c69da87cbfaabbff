"""Tell from a digest whether a draft has been changed, where the column `draft` cannot show it.

A fingerprint such as `t-3fa9c1-0b77de` starts with a letter that says where the text stands. Its first hash is of the
text's words, and the second of the part of them that survives being saved in a wrong encoding.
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
# A question mark that ends no sentence, or UTF-8 that was read as a Western encoding.
_DAMAGE = re.compile(r"\?(?![\"')]*(?:$|\s+[A-Z\"']))|\?\?|\s\?|\ufffd|[Â-ô][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
_LAST_LATIN = "\u036f"


def digest_of(cell: str) -> str:
    """Return a digest that any edit changes, but not what saving does: other line endings, or other spaces."""
    lines = re.split(r"(?:_x000D_)?\r?\n|\r|_x000D_", unicodedata.normalize("NFC", cell))
    text = "\n".join(" ".join(line.split()) for line in lines).strip()
    return _hash(text.lstrip("'"), 12)  # an apostrophe may guard a formula


def fingerprint_of(cell: str, in_generated_text: bool) -> str:
    """Return the fingerprint of the text in `cell`, or nothing if it has no words."""
    text = _without_blanks(cell)
    return f"{'g' if in_generated_text else 't'}-{_exact(text)}-{_sturdy(text)}" if text else ""


def is_of_generated_text(fingerprint: str) -> bool:
    return fingerprint.startswith("g")


def has_the_words(cell: str, fingerprint: str) -> bool:
    """Tell whether `cell` has the text, whatever became of its quotation marks, dashes, HTML tags and encoding."""
    text, (_, exact, sturdy) = _without_blanks(cell), fingerprint.split("-")
    # Letters of another script have come through whole, and the second hash would miss an edit among them.
    is_intact = any(letter > _LAST_LATIN and letter.isalpha() for letter in text)
    is_damaged = not is_intact and bool(_DAMAGE.search(plain_texts([cell])[0]))
    return _exact(text) == exact or (is_damaged and _sturdy(text) == sturdy)


def _without_blanks(cell: str) -> str:
    return _BLANK.sub("", unicodedata.normalize("NFC", plain_texts([cell])[0]))


def _exact(text: str) -> str:
    return _hash("".join(text.translate(_TYPOGRAPHY).split()).lstrip("'"))


def _sturdy(text: str) -> str:
    return _hash(" ".join(_FRAGILE.sub(" ", text).split()))


def _hash(text: str, size: int = 6) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:size]
