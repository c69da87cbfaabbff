"""Open a user's file as bytes, text or JSON."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from irltt.errors import InputError
from irltt.tables.cells import TypedNumber
from irltt.tables.limits import MAX_FILE_BYTES, MAX_NESTING


def check_size(path: Path) -> None:
    """Refuse a file that is missing or over the size limit."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}; split it")


def read_bytes(path: Path) -> bytes:
    check_size(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error


def encoding_of(path: Path, named: str | None = None) -> str:
    """Return the encoding that the user named, if it fits the file, or else detect UTF-8, UTF-16 or Windows-1252."""
    try:
        # Among all code pages, a short Western text is often taken for another language's.
        allowed = [codecs.lookup(named).name.removesuffix("-sig")] if named else ["utf_8", "utf_16", "cp1252"]
    except LookupError as error:
        raise InputError(f"unknown encoding {named!r}; try one such as cp1251 or shift_jis") from error
    matches = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=allowed, threshold=10)
    # Not `best()`, which takes some short UTF-8 files for Windows-1252.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(f"{path}: is not {' or '.join(allowed)} text; name its encoding with --encoding (encoding)")
    return "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding


def read_text(path: Path, encoding: str | None = None) -> str:
    return path.read_text(encoding_of(path, encoding))


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        for line in file:
            yield line.removesuffix("\n")


def parse_json(text: str, fraction: type = TypedNumber) -> Any:
    """Parse JSON, with each number that has a fraction as a `fraction`. Bad JSON raises an `InputError`."""
    try:
        return json.loads(text, parse_float=fraction)
    except RecursionError as error:
        raise InputError(f"is nested deeper than the limit of {MAX_NESTING} levels") from error
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in text else ""
        raise InputError(f"not valid JSON ({error.msg}, at {where}column {error.colno})") from error
    except ValueError as error:
        raise InputError(f"not valid JSON ({error})") from error
