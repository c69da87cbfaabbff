"""Open a user's file as bytes, text or JSON."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.tables.cells import TypedNumber
from irltt.tables.io.notes import note
from irltt.tables.limits import MAX_FILE_BYTES, MAX_NESTING

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_OPTION = "--encoding (encoding)"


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


def detect_encoding(data: bytes) -> str | None:
    """Ask chardet which of the encodings that are still in use `data` has. `benchmarks/decoding.py` measures this."""
    import chardet  # slow to import

    return chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=MAX_FILE_BYTES)["encoding"]


def decoded(data: bytes, path: Path, named: str | None = None) -> tuple[str, str]:
    """Return a file's text and its encoding, which is the one that the user named or else the one that chardet sees."""
    if not (encoding := named or detect_encoding(data)):
        raise InputError(f"{path}: does not look like text; if it is, name its encoding with {_OPTION}")
    try:
        text, name = data.decode(encoding), codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try one such as cp1251 or shift_jis") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: is not {encoding} text; name its encoding with {_OPTION}") from error
    if not named and name not in ("ascii", "utf-8", "utf-8-sig"):
        note(path, f"is not UTF-8, and is read as {name}; if letters look wrong, name its encoding with {_OPTION}")
    return text.removeprefix("\ufeff"), name


def read_text(path: Path, encoding: str | None = None) -> str:
    return decoded(read_bytes(path), path, encoding)[0]


def lines_of(text: str) -> Iterator[str]:
    """Yield each line with its ending, without a copy of the text. `str.splitlines` would also cut at U+2028."""
    return (line[0] for line in _LINE.finditer(text))


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    return (line.rstrip("\r\n") for line in lines_of(read_text(path, encoding)))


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
