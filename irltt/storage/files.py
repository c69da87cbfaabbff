"""Files that irltt writes and reads back: each has a format version and appears whole or not at all."""

import errno
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from irltt.errors import InputError

_LINE_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def is_out_of_room(error: BaseException | None) -> bool:
    """Whether a full disk, a quota or a limit on file sizes is the cause of `error`."""
    is_own_cause = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return error is not None and (is_own_cause or is_out_of_room(error.__cause__))


def check_writable(path: Path) -> None:
    """Fail now, and not after the work whose result goes to `path`."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be written to ({error.strerror}); choose another place") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write to, which takes the place of `path` once it is whole."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must not be replaced
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def json_lines(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(_LINE_ENCODER.encode(record) + "\n" for record in records)


def write_json(path: Path, content: Mapping[str, Any], version: int = 1) -> None:
    write_text(path, json.dumps({"format_version": version, **content}, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path, newest: int = 1) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format version up to `newest`."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error
    version = content.pop("format_version", None) if isinstance(content, dict) else None
    if version is None:
        raise InputError(f"{path}: has no format_version, so irltt did not write it")
    if version not in range(1, newest + 1):
        raise InputError(f"{path}: has format version {version}, and this irltt reads {newest}; upgrade irltt")
    return content


def read_json_if_whole(path: Path) -> dict[str, Any] | None:
    """As `read_json`, but a file that is missing or damaged gives `None`. One of a newer version is still refused."""
    try:
        json.loads(path.read_bytes())["format_version"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return read_json(path)
