"""Choose a random sample of the ready texts for a person to read, and say what their reading shows of the others."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from math import comb
from typing import Any

from irltt.sheets.entries import Entry
from irltt.storage.resuming import digest

SAMPLE = 59  # the fewest sound texts that put the share of faulty ones under 5%, however many others there are
READ_FIRST = "read first"
_UNMEASURED = "How many of the ready texts are faulty is unmeasured,"
_RISK = 0.05


def audit_sample(results: Iterable[Mapping[str, Any]]) -> set[int]:
    """Return the places of the results to read. The digests put them in a random order that a rerun repeats."""
    ready = ((digest([at, each["text"]]), at) for at, each in enumerate(results) if each.get("verdict") == "ready")
    return {at for _, at in heapq.nsmallest(SAMPLE, ready)}


def most_faulty(ready: int, read: int, faulty: int) -> int:
    """The most faulty texts among the unread ones that the reading does not rule out, at 95% confidence.

    Example:
        >>> most_faulty(ready=900, read=59, faulty=0)
        43
    """

    def is_plausible(others: int) -> bool:
        bad = faulty + others
        return sum(comb(bad, n) * comb(ready - bad, read - n) for n in range(faulty + 1)) / comb(ready, read) > _RISK

    return max(takewhile(is_plausible, range(ready - read + 1)))


@dataclass
class Audit:
    """Counts a sheet's drafts as irltt wrote them: the ready ones, the sample, and what a person made of that."""

    ready: int = 0
    sample: int = 0
    present: int = 0  # the rows of the sample that the sheet still has
    read: int = 0
    faulty: int = 0
    later: int = 0  # the drafts that a later check has passed

    def add(self, entry: Entry) -> None:
        """A text is faulty if it has a no, or was edited or emptied."""
        stamp, review = entry.review.stamp, entry.review
        self.ready += bool(stamp and stamp.ready)
        self.later += bool(stamp and not stamp.ready and review.drafts and review.cell("verdict") == "ready")
        if stamp and stamp.sampled:
            is_faulty = not review.drafts or review.mark is False or any(each.is_edited for each in review.drafts)
            self.sample, self.present = stamp.sampled, self.present + 1
            self.read += is_faulty or review.mark is True
            self.faulty += is_faulty

    def in_words(self) -> str:
        """A bound on a part of the sample would not hold, since people read on while they like what they see."""
        if not self.sample:
            return ""
        if (gone := self.sample - self.present) > 0:  # a row was likeliest deleted for its text
            whole = replace(
                self, ready=self.ready + gone, present=self.sample, read=self.read + gone, faulty=self.faulty + gone
            )
            return f"{gone} row(s) of the sample are gone, and count as faulty. {whole.in_words()}"
        if (left := self.sample - self.read) > 0:
            so_far = f" So far {self.faulty} of {self.read} were faulty." * bool(self.read)
            return f"{_UNMEASURED} until you put a yes or a no to {left} more of those marked '{READ_FIRST}'.{so_far}"
        verb = "were" if self.faulty > 1 else "was"
        found = f"{self.faulty or 'None'} of the {self.read} ready texts that you read {verb} faulty"
        later = f" That says nothing of the {self.later} that became ready later." * bool(self.later)
        if not (others := self.ready - self.read):
            return f"{found}.{later}"
        most = most_faulty(self.ready, self.read, self.faulty)
        bound = f"at most {most} of the other {others} are ({most / others:.1%}), at 95% confidence"
        return f"{found}, so {bound}.{later}"
