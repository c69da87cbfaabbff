"""Show how a job goes: its first drafts, the time that it needs and its progress. Stop one in which nothing passes."""

import logging
import time
from collections import Counter
from collections.abc import Iterable

from accelerate import PartialState
from tqdm import tqdm

from irltt.errors import InputError
from irltt.faithfulness.judging.facts import subject_of
from irltt.generation.contest import FIRST_BATCH
from irltt.generation.generator import Result
from irltt.reports.terminal import duration
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

SHOWN = 3  # drafts
_ENOUGH_TO_TELL = 16  # rows; if a fifth of all could pass, none of so many would in 3 jobs out of 100
_PATIENCE = 60  # seconds, after which the first drafts are shown although their batch is not finished
_ADVICE = {
    "missing": "If a text need not state that column, name it in --context-columns or --ignore-columns",
    "doubtful": "If such a claim holds for every row, give it as always true. Otherwise try a larger writer",
    "empty": "Check the writer's name and its limits, or try another writer",
    "cut_off": "Raise --max-new-tokens",
}
_OTHER_ADVICE = "Try a larger model, or describe more of the rows yourself"


def show_drafts(drafts: Iterable[tuple[Example, Result]]) -> None:
    lines = []
    for example, result in drafts:
        verdict = f" ({result['verdict']})" if "verdict" in result else ""
        lines.append(f"\n  {subject_of(example.table)}{verdict}: {result['text']}")
        lines += [f"\n    {words}" for _, words in _faults(result)]
    logger.info("The first drafts:%s", "".join(lines))


def _faults(result: Result) -> list[tuple[str, str]]:
    found = ((each["kind"], each["message"]) for each in result.get("findings", ()) if each["kind"] != "pitch")
    return [(kind, words if words.startswith(kind) else f"{kind}: {words}") for kind, words in found]


class Watch:
    """Follows the rows of one job. Use it as a context manager.

    Args:
        size: How many rows are to be written.
        shows_drafts: Whether the job is slow enough for drafts and an estimate to be of use.
        may_stop: Whether to end it if none of the first texts is ready.
    """

    def __init__(self, size: int, shows_drafts: bool, may_stop: bool) -> None:
        self.left, self.shows_drafts, self.may_stop = size, shows_drafts, may_stop
        self.first, self.start = list[tuple[Example, Result]](), time.monotonic()
        hidden = not PartialState().is_main_process
        self.bar = tqdm(
            total=size, desc="Describing", unit="table", disable=hidden, delay=2, mininterval=1, smoothing=0
        )

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def skip(self, count: int) -> None:
        """Count rows that an earlier run has written. Whoever runs a job again wants it to go on."""
        if count:
            self.left, self.may_stop = self.left - count, False
            self.bar.total -= count

    def see(self, example: Example, result: Result) -> None:
        self.left -= 1
        self.bar.update()
        self.may_stop &= result.get("verdict") == "review" and "language" not in result["problems"]
        if len(self.first) < _ENOUGH_TO_TELL:
            self.first.append((example, result))
            self._show()
        if self.may_stop and len(self.first) == _ENOUGH_TO_TELL <= self.left:
            raise InputError(self._advice())

    def _show(self) -> None:
        done, seconds = len(self.first), time.monotonic() - self.start
        if self.shows_drafts and self.left and (done >= FIRST_BATCH or (done >= SHOWN and seconds > _PATIENCE)):
            self.shows_drafts = False
            self.bar.clear()
            show_drafts(self.first[:SHOWN])
            # The whole of the first batch has been drafted by now, and the later ones are larger and so faster.
            logger.info("The other %d rows may take up to %s.", self.left, duration(seconds / FIRST_BATCH * self.left))

    def _advice(self) -> str:
        faults = [dict(reversed(_faults(result))) for _, result in self.first]
        [(kind, count)] = Counter(kind for own in faults for kind in own).most_common(1)
        instance = next(own[kind] for own in faults if kind in own)
        return (
            f"none of the first {len(faults)} texts is ready, so the job has stopped. {count} have a fault like this "
            f"one: {instance}. {_ADVICE.get(kind, _OTHER_ADVICE)}, and add --overwrite. To go on as it is, run the "
            "command again without --overwrite"
        )
