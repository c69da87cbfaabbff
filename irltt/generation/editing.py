"""Get each table a text that the judge passes: choose one, tell it in parts, or repair it. Start at `Editor.write`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any

from more_itertools import chunked, flatten, split_into

from irltt.faithfulness.checks import Case, check_cases
from irltt.faithfulness.judging.facts import name_slot, subject_of
from irltt.faithfulness.matching import find_value
from irltt.generation.choosing import Chooser, Contest, Result, goodness
from irltt.generation.drafting import Draft
from irltt.generation.joining import joined, sentences_of
from irltt.generation.parts import FACTS_PER_PART, halves_of, parts_of, plain_text
from irltt.tables.example import Example, Slot, Table

BUDGET = 12  # candidates, unless the user says otherwise
EDITED_TOGETHER = 32  # tables
_BUDGET_OF_A_PART = 4  # candidates; a shorter part helps more than further ones do


@dataclass
class Work:
    """A table's text as it stands, and what has been done to it."""

    example: Example
    result: Result = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    spare: list[Draft] = field(default_factory=list)  # the candidates that lost, whose sentences may yet serve


@dataclass
class _Told:
    part: Table
    text: str
    is_plain: bool = False  # whether a template wrote it, because the model could not
    cut_off: bool = False


class Editor:
    """Writes texts with a judge beside the model.

    Attributes:
        passed: Each table or part for which the model itself wrote a text that passed, with that text.
    """

    def __init__(self, chooser: Chooser, budget: int, repairs: bool) -> None:
        self.chooser, self.budget, self.repairs = chooser, budget, repairs
        self.passed: list[tuple[Table, str]] = []

    def write(
        self, examples: Sequence[Example], plans: Sequence[list[Table] | None], on_batch: Callable[[int], Any] = int
    ) -> list[Result]:
        """Return a judged text for each table, with the key "repairs". A plan holds the parts of a long table."""
        results = []
        for batch in chunked(zip(examples, plans, strict=True), EDITED_TOGETHER):
            results += self._write(*zip(*batch, strict=True))
            on_batch(len(batch))
        return results

    def _write(self, examples: Sequence[Example], plans: Sequence[list[Table] | None]) -> list[Result]:
        works = list(map(Work, examples))
        self._write_whole([work for work, plan in zip(works, plans, strict=True) if not plan])
        self._write_in_parts([(work, plan) for work, plan in zip(works, plans, strict=True) if plan])
        for is_last in (False, True) if self.repairs else ():
            faulty = [work for work in works if work.result["verdict"] != "ready"]
            for work, repaired in zip(faulty, self._repaired(faulty, plainly=is_last), strict=True):
                if goodness(repaired.result) > goodness(work.result):
                    work.result, work.repairs = repaired.result, repaired.repairs
        return [work.result | {"repairs": work.repairs} for work in works]

    def practise(self, examples: Sequence[Example], plans: Sequence[list[Table] | None]) -> None:
        """Only collect what passes. Nothing is joined or repaired, which saves half of the judging."""
        pairs = list(zip(map(Work, examples), plans, strict=True))
        self._write_whole([work for work, plan in pairs if not plan])
        self._tell([(work, plan) for work, plan in pairs if plan], subject_first=True)

    def _write_whole(self, works: list[Work]) -> None:
        contests = [Contest(work.example) for work in works]
        self.chooser.choose(contests, self.budget)
        for work, contest in zip(works, contests, strict=True):
            work.result, work.spare = contest.best, list(contest.drafts.values())
            if contest.best["text"] != work.spare[0].text:
                work.repairs.append(f"chose among {len(work.spare)} candidates")
        self.passed += [(contest.example.table, contest.best["text"]) for contest in contests if contest.is_won]

    def _write_in_parts(self, planned: list[tuple[Work, list[Table]]]) -> None:
        works, told = [work for work, _ in planned], self._tell(planned, subject_first=True)
        for work, own in zip(works, told, strict=True):
            work.repairs += [f"told in {len(own)} parts"] * (len(own) > 1)
            work.repairs += [_added(each) for each in own if each.is_plain]
        texts = [joined(work.example.table, (each.text for each in own)) for work, own in zip(works, told, strict=True)]
        self._judge(works, texts, (any(each.cut_off for each in own) for own in told))

    def _repaired(self, works: list[Work], plainly: bool) -> list[Work]:
        """Drop the sentences at fault, and add sentences for the facts that are then missing."""
        works = [replace(work, repairs=list(work.repairs)) for work in works]
        self._judge(works, list(map(_drop_faulty_sentences, works)))
        planned, lacks_a_voice = [(work, _missing_parts(work)) for work in works], not self.chooser.allowed
        told = (
            [[_plainly(part) for part in plan] for _, plan in planned]
            if plainly
            else self._tell(planned, lacks_a_voice)
        )
        texts = []
        for work, own in zip(works, told, strict=True):
            work.repairs += map(_added, own)
            kept, added = [work.result["text"]], [each.text for each in own]
            texts.append(
                joined(work.example.table, added[:1] + kept + added[1:] if _lacks_name(work) else kept + added)
            )
        self._judge(works, texts)
        return works

    def _tell(self, planned: list[tuple[Work, list[Table]]], subject_first: bool) -> list[list[_Told]]:
        """Find a text for each part. A part that fails is halved, and a single fact that fails is stated plainly."""
        contests = [(work, _contest(work, part, subject_first)) for work, plan in planned for part in plan]
        if not subject_first:
            # A model that learned a voice on whole tables garbles a part, unless it keeps to the phrases that it knows.
            for _, contest in contests:
                contest.voice = self.chooser.judge.house_style
        self.chooser.choose([contest for _, contest in contests], min(self.budget, _BUDGET_OF_A_PART))
        halves = [
            (work, halves_of(each.example.table) if self.repairs and not each.is_won else []) for work, each in contests
        ]
        retold = self._tell(halves, subject_first) if contests else []
        outcomes = (self._outcome(contest, own) for (_, contest), own in zip(contests, retold, strict=True))
        return [list(flatten(own)) for own in split_into(outcomes, [len(plan) for _, plan in planned])]

    def _outcome(self, contest: Contest, halves: list[_Told]) -> list[_Told]:
        part = contest.example.table
        if not contest.is_won and self.repairs and all(each.is_plain for each in halves):
            return [_plainly(part)]
        told = halves or [_Told(part, contest.best["text"], cut_off="cut_off" in contest.best["problems"])]
        if contest.is_won or (halves and not any(each.is_plain for each in halves)):
            self.passed.append((part, joined(part, (each.text for each in told))))
        return told

    def _judge(self, works: list[Work], texts: list[str], cut_off: Iterable[bool] = ()) -> None:
        cases = list(map(Case, (work.example.table for work in works), texts, chain(cut_off, repeat(False))))
        for work, result in zip(works, check_cases(cases, self.chooser.judge), strict=True):
            work.result = result


def _contest(work: Work, part: Table, subject_first: bool) -> Contest:
    """Where the text names its subject already, a part need not."""
    nameless = [slot | {"role": "context"} if slot is name_slot(part) else slot for slot in part]
    if work.result and not _lacks_name(work) and subject_of(nameless) == subject_of(part):  # not a column "model"
        part = nameless
    contest = Contest(replace(work.example, table=part), is_part=True, subject_first=subject_first)
    contest.enter(sentence for draft in work.spare for sentence in contest.sentences(draft))
    return contest


def _lacks_name(work: Work) -> bool:
    name = name_slot(work.example.table)
    return bool(name and not find_value(name["value"], work.result["text"]))


def _drop_faulty_sentences(work: Work) -> str:
    text, findings = work.result["text"], work.result["findings"]
    faults = [(each["start"], each["end"]) for each in findings if "start" in each]
    if "cut_off" in work.result["problems"]:
        faults.append((len(text) - 1, len(text)))
    spans = sentences_of(work.example.table, text)
    dropped = [(start, end) for start, end in spans if any(start < to and since < end for since, to in faults)]
    work.repairs += [f'dropped "{text[slice(*span)]}"' for span in dropped]
    return " ".join(text[slice(*span)] for span in spans if span not in dropped) if dropped else text


def _missing_parts(work: Work) -> list[Table]:
    lost = {(each.get("column"), each["value"]) for each in work.result["findings"] if each["kind"] == "missing"}

    def is_lost(slot: Slot) -> bool:
        return (slot["slot"], slot["value"]) in lost or (None, slot.get("subject")) in lost

    wanted = list(filter(is_lost, table := work.example.table))
    # In a text that was told in parts, the same part would only get the same sentence again.
    return parts_of(table, FACTS_PER_PART if work.spare else 1, wanted) if wanted else []


def _plainly(part: Table) -> _Told:
    return _Told(part, plain_text(part), is_plain=True)


def _added(told: _Told) -> str:
    columns = dict.fromkeys(slot["slot"] for slot in told.part if slot is not name_slot(told.part)) or ["the name"]
    return f"added a {'plain ' * told.is_plain}sentence for {', '.join(columns)}"
