"""Keep a copy of a run's folder on each machine that does not share the main process's disk.

Every process reads the folder, and only the main one writes it, but for the few files that `_BY_OTHERS` names.
"""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from irltt.errors import InputError
from irltt.storage.files import read_json_if_whole, replacing, write_json, write_text

_MARK = ".copies"  # holds a random name, by which a copy is told from another run's folder
_LEDGER = ".copied.json"  # lists what was copied, so that nothing else is ever deleted
_BY_OTHERS = ("checkpoint-*/rng_state_*.pth", ".*.work/*.jsonl")
_PIECE = 2**26  # bytes in one message

Listing = dict[str, list[int]]  # each file's size and time, by its path within the folder


class Mirror:
    """The copies of `folder`. All processes must make each call together."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rank = folder, PartialState().process_index
        self.keepers = self._find_keepers()
        self._claim()

    def update(self) -> None:
        """Give the main process what the others wrote, and then make the copies like its folder."""
        if not self.keepers:
            return
        PartialState().wait_for_everyone()
        copied, own = (self._ledger(), self._listing()) if self.rank in self.keepers else ({}, {})
        new = list(filter(self._is_by_others, _unlike(own, copied)))
        for keeper, names in enumerate(gather_object([new])):
            for name in names:
                self._send(name, keeper, is_wanted=self.rank == 0)
        [wanted] = broadcast_object_list([self._listing() if self.rank == 0 else None])
        lacking = _unlike(wanted, own) if self.rank in self.keepers else []
        if self.rank in self.keepers:
            self._remove(copied.keys() - wanted.keys())
            write_json(self.folder / _LEDGER, {"files": wanted})
        for name in sorted(set(gather_object(lacking)), key=lambda name: (name != _MARK, name)):
            self._send(name, 0, is_wanted=name in lacking)
        PartialState().wait_for_everyone()

    def _find_keepers(self) -> list[int]:
        """The first process of each further disk. Each process leaves a file, and looks for those of the others."""
        if PartialState().num_processes == 1:
            return []
        names = gather_object([f".probe-{uuid.uuid4().hex}"])
        write_text(self.folder / names[self.rank], "")
        PartialState().wait_for_everyone()
        firsts = gather_object([next(rank for rank, name in enumerate(names) if (self.folder / name).exists())])
        (self.folder / names[self.rank]).unlink()
        PartialState().wait_for_everyone()
        return sorted(set(firsts) - {0})

    def _claim(self) -> None:
        mark = self.folder / _MARK
        if self.rank == 0:
            (self.folder / _LEDGER).unlink(missing_ok=True)  # it may have been a copy so far
            if not self.keepers:
                mark.unlink(missing_ok=True)  # the copies of earlier times no longer follow this folder
            elif not mark.exists():
                write_text(mark, uuid.uuid4().hex)
        if self.keepers:
            marks = gather_object([mark.read_text() if mark.exists() else None])
            at_stake = self._at_stake(marks[self.rank] == marks[0]) if self.rank in self.keepers else None
            for rank, what in enumerate(gather_object([at_stake])):
                if what:
                    raise InputError(f"{self.folder}: the machine of process {rank} has {what}")

    def _at_stake(self, has_the_mark: bool) -> str | None:
        """Say what a copy would replace: perhaps the only checkpoints that are left of a run, or a person's review."""
        copied, own = self._ledger(), self._listing()
        if own and not (has_the_mark and copied):
            cure = "move them away, or make that machine the first to go on from them"
            return f"files there that are no copy of the first machine's; {cure}"
        for name in sorted(own.keys() & copied.keys()):
            if own[name][1] > copied[name][1] and not self._is_by_others(name):
                return f"changes in its copy of {name}; move that file to the first machine, or delete it"
        return None

    def _ledger(self) -> Listing:
        return (read_json_if_whole(self.folder / _LEDGER) or {}).get("files", {})

    def _is_by_others(self, name: str) -> bool:
        return any(map(PurePath(self.folder.name, name).match, _BY_OTHERS))

    def _listing(self) -> Listing:
        found = {}
        for path in self.folder.rglob("*"):
            if path.name not in (".lock", _LEDGER) and path.suffix != ".partial" and path.is_file():
                found[path.relative_to(self.folder).as_posix()] = [path.stat().st_size, path.stat().st_mtime_ns]
        return found

    def _send(self, name: str, sender: int, is_wanted: bool) -> None:
        path = self.folder / name
        [stat] = broadcast_object_list([path.stat() if self.rank == sender else None], sender)
        with (
            open(path if self.rank == sender else os.devnull, "rb") as source,
            replacing(path if is_wanted else Path(os.devnull)) as partial,
            partial.open("wb") as target,
        ):
            for _ in range(0, stat.st_size, _PIECE):
                target.write(broadcast_object_list([source.read(_PIECE)], sender)[0])
        if is_wanted:
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
            for parent in PurePath(name).parents[:-1]:
                with suppress(OSError):  # it is not empty yet
                    (self.folder / parent).rmdir()


def _unlike(files: Listing, others: Listing) -> list[str]:
    return [name for name, stamp in files.items() if others.get(name) != stamp]
