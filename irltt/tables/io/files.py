"""Open a user's file as bytes, text or JSON."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from irltt.errors import InputError
from irltt.tables.cells import TypedNumber
from irltt.tables.io.notes import note
from irltt.tables.limits import MAX_FILE_BYTES, MAX_NESTING

_WITH_MARK = {"utf-8": "utf-8-sig", "utf-16-le": "utf-16", "utf-16-be": "utf-16"}  # these drop a byte-order mark
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_PIECE = 2**20
_OPTION = "--encoding (encoding)"


def check_size(path: Path) -> None:
    """Refuse a file that is missing or over the size limit."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}; split it")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    check_size(path)
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error


def read_bytes(path: Path) -> bytes:
    with _opened(path) as file:
        return file.read()


def detect_encoding(data: bytes) -> str | None:
    """Ask chardet which of the encodings that are still in use `data` has. `benchmarks/decoding.py` measures this."""
    import chardet  # slow to import

    return chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=MAX_FILE_BYTES)["encoding"]


def encoding_of(path: Path, named: str | None = None) -> str:
    """Return the encoding that the user named or else the one that chardet detects, if all of the file fits it."""
    encoding = named or ("utf-8" if _is_large_utf8(path) else detect_encoding(read_bytes(path)))
    if encoding is None:
        raise InputError(f"{path}: does not look like text; if it is, name its encoding with {_OPTION}")
    with _opened(path) as file:
        encoding = _checked(encoding, file, path)
    if not named and encoding not in _UTF8:
        note(path, f"is not UTF-8, and is read as {encoding}; if letters look wrong, name its encoding with {_OPTION}")
    return encoding


def _is_large_utf8(path: Path) -> bool:
    """Ask chardet about a large file a piece at a time. It needs the whole only to choose among other encodings."""
    with _opened(path) as file:
        pieces = iter(lambda: file.read(_PIECE) + file.readline(), b"")
        return path.stat().st_size > _PIECE and all((detect_encoding(each) or "").lower() in _UTF8 for each in pieces)


def _checked(encoding: str, stream: BinaryIO, path: Path) -> str:
    """Decode a file a piece at a time, so that no reader fails halfway, and return the name to open it with."""
    try:
        name, text = codecs.lookup(encoding).name, io.TextIOWrapper(stream, encoding)
        has_mark = text.read(1) == "\ufeff"
        while text.read(_PIECE):
            pass
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try one such as cp1251 or shift_jis") from error
    except UnicodeError as error:
        position = stream.tell() - len(error.object) + error.start if isinstance(error, UnicodeDecodeError) else 0
        line = read_bytes(path).count(b"\n", 0, position) + 1
        raise InputError(f"{path}, line {line}: is not {name} text; name its encoding with {_OPTION}") from error
    return _WITH_MARK.get(name, name) if has_mark else name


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
