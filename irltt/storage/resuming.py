"""The one way in which irltt resumes work: a checkpoint, a recipe's stage, a tuned model, or a file's texts.

Work keeps a fingerprint beside it, with a digest of each thing that shaped it. It goes on only while the fingerprint
is the same. Otherwise it is refused with the name of what has changed, unless the user asks to overwrite it.
"""

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.storage.files import json_lines, read_json_if_whole, write_json, write_text

logger = logging.getLogger(__name__)

Fingerprint = dict[str, str]  # digests, so that it can be shared without giving the data away
Records = list[dict[str, Any]]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def save_fingerprint(path: Path, fingerprint: Fingerprint, **beside: object) -> None:
    write_json(path, {"fingerprint": fingerprint, **beside})


def read_fingerprint(path: Path) -> Fingerprint | None:
    """Give `None` if the file is missing or damaged. An older file may hold nothing but the fingerprint."""
    content = read_json_if_whole(path) or {}
    found = content.get("fingerprint", content)
    return found if found and isinstance(found, dict) and all(isinstance(v, str) for v in found.values()) else None


def obstacle(before: Fingerprint | None, now: Fingerprint, file: str, harmless: Collection[str] = ()) -> str:
    """Say why the work whose fingerprint was read from `file` cannot go on, or nothing if it can."""
    if before is None:
        return f"has a missing or damaged {file}, so there is no telling what made it"
    changed = [name for name in before | now if before.get(name) != now.get(name) and name not in harmless]
    return f"ran before a change of {', '.join(changed)}" if changed else ""


def refusal(place: Path, why: str, option: str = "--output_dir") -> InputError:
    return InputError(f"{place}: {why}; choose another {option}, or add --overwrite")


@dataclass
class SavedParts:
    """Work that is done in numbered parts. Each is saved in `folder` as it comes."""

    folder: Path

    def claim(self, now: Fingerprint, overwrite: bool) -> None:
        """Take over the parts that the folder holds, unless other work made them."""
        done, record = list(self.folder.glob("*.jsonl")), self.folder / "job.json"
        if done and overwrite:
            for path in done:
                path.unlink()
            logger.info("Starting again")
        elif done:
            if why := obstacle(read_fingerprint(record), now, record.name):
                raise refusal(self.folder, f"its unfinished job {why}", "--output")
            logger.info("Resuming an unfinished job")
        save_fingerprint(record, now)

    def has(self, number: int) -> bool:
        return (self.folder / f"{number}.jsonl").exists()

    def journal(self, number: int, name: str) -> "Journal":
        """A place for what a part has done while it is not yet whole."""
        return Journal(self.folder / f"{number}.{name}.jsonl")

    def get(self, number: int, make: Callable[[], Records], is_whole: Callable[[Records], bool]) -> Records:
        """Return a part as it was saved. If it is not there or not whole, make it and save it."""
        if (path := self.folder / f"{number}.jsonl").exists():
            try:
                if is_whole(records := list(map(json.loads, path.read_bytes().splitlines()))):
                    return records
            except (OSError, ValueError, LookupError, TypeError):
                pass
            logger.warning("%s: is damaged, so its tables are described again", path)
        write_text(path, json_lines(records := make()))
        return records


class Journal:
    """Small results by their keys, each added to a file as it comes. Threads may share one.

    Without a `path` nothing is kept. A line that a crash has cut short is passed over, so its work is done again.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._lock, self._known = path, threading.Lock(), dict[str, Any]()
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, TypeError):
                key, value = json.loads(line)
                self._known[key] = value

    def get(self, key: str) -> Any:
        return self._known.get(key)

    def add(self, key: str, value: object) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps([key, value]))  # the break comes first, to end a line that was cut short
                self._known[key] = value
