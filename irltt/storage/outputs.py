"""Write a command's output file without losing a person's work in a file of the same name.

A sheet that irltt writes holds a seal: a digest of the whole file. While the seal fits, nobody has worked in the file,
and it may be replaced. Any other file is refused, or is kept as a backup.
"""

import filecmp
import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from irltt.errors import InputError
from irltt.storage.files import is_out_of_room, replacing

logger = logging.getLogger(__name__)

UNSEALED = (
    "irltt-seal-" + "0" * 16
)  # a writer puts this anywhere in its file, and the digest then takes the zeros' place
_SEAL = re.compile(rb"irltt-seal-([0-9a-f]{16})")
_SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Output:
    """A file that a command is to write.

    Attributes:
        overwrite: Whether the user has asked to replace it. A sheet with a person's work is kept as a backup even so.
        is_sheet: Whether it is a spreadsheet, whatever its name.
        origin: A digest of the input, if the output repeats a review from it. The seal then fits only that input.
    """

    path: Path
    overwrite: bool = False
    is_sheet: bool = False
    origin: str = ""

    def check(self) -> None:
        """Refuse to replace a spreadsheet in which someone may have worked. Call this before any long work."""
        if self._is_a_sheet and not self.overwrite and self._holds_work():
            cure = "name another --output, or add --overwrite, which keeps a backup"
            raise InputError(f"{self.path}: is there already, and may hold your review or other work; {cure}")

    @contextmanager
    def writing(self, checks_last: bool = False) -> Iterator[Path]:
        """A file to write to, which takes the place of `path` once it is whole.

        With `checks_last`, `check` is called only if the new file differs from the old one.
        """
        try:
            with replacing(self.path) as partial:
                yield partial
                if partial != self.path:
                    self._seal(partial)
                    if self.path.is_file() and not filecmp.cmp(partial, self.path, shallow=False):
                        self._make_room(checks_last)
        except OSError as error:
            if is_out_of_room(error) or isinstance(error, BrokenPipeError):
                raise
            cure = "close any program that has it open, or name another --output"
            raise InputError(f"{self.path}: cannot be written ({error.strerror}); {cure}") from error

    @property
    def _is_a_sheet(self) -> bool:
        return self.is_sheet or self.path.suffix.lower() in _SHEETS

    def _holds_work(self) -> bool:
        if not self.path.is_file() or not (data := self.path.read_bytes()):
            return False
        seals = islice(_SEAL.finditer(data), 10)
        return not any(
            seal[1] == _digest(data, seal.start(1), origin) for seal in seals for origin in {"", self.origin}
        )

    def _seal(self, partial: Path) -> None:
        data = partial.read_bytes() if self.is_sheet else b""
        if (start := data.rfind(UNSEALED.encode())) >= 0:
            with partial.open("r+b") as file:
                file.seek(start := start + len(UNSEALED) - 16)
                file.write(_digest(data, start, self.origin))

    def _make_room(self, checks: bool) -> None:
        """Keep the old file if it may hold work. A person may also have begun to review it while the job ran."""
        if checks:
            self.check()
        if (self._is_a_sheet or not self.overwrite) and self._holds_work():
            names = (f"{self.path.stem}.backup{f'-{number}' * (number > 1)}{self.path.suffix}" for number in count(1))
            backup = next(path for path in map(self.path.with_name, names) if not path.exists())
            self.path.rename(backup)
            logger.warning("The earlier %s is kept as %s", self.path, backup)


def _digest(data: bytes, start: int, origin: str) -> bytes:
    """Hash a file without the 16 digits of the seal that stand at `start`."""
    digest, view = hashlib.sha256(origin.encode()), memoryview(data)
    digest.update(view[:start])
    digest.update(view[start + 16 :])
    return digest.hexdigest()[:16].encode()
