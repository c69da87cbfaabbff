"""Open a user's file as bytes, text or JSON Lines."""

import io
import json
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import charset_normalizer

from irltt.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    # Among all code pages, a short Western text is often taken for another language's.
    allowed = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=allowed, threshold=10).best()
    if match is None:
        raise InputError(f"{path}: is not {' or '.join(allowed)} text; name its encoding with --encoding (encoding)")
    return str(match)


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves characters such as U+2028 inside their line."""
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


def parse_json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's place and content. Fractions are `Decimal`s, so that `1.10` keeps its spelling."""
    for number, line in enumerate(lines_of(text), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            record = json.loads(line, parse_float=Decimal)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"{place}: not valid JSON ({reason}); write one object a line") from error
        yield place, record
