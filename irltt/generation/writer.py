"""`Writer`: one loop that drafts, checks, chooses and repairs, with a judge or without. Start at `Writer.as_done`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, repeat, takewhile

from more_itertools import consume, flatten, split_into, unique_everseen

from irltt.faithfulness.checks import Case, Check, check_cases
from irltt.faithfulness.judging.facts import name_slot, subject_of
from irltt.faithfulness.judging.judge import Judge
from irltt.generation.contest import FIRST_BATCH, Contest, Referee, Rewards
from irltt.generation.drafting import Candidate, Drafter
from irltt.generation.joining import joined
from irltt.generation.parts import halves_of
from irltt.generation.repairs import Told, Work
from irltt.sheets.fingerprints import digest_of
from irltt.sheets.review import was_rejected
from irltt.tables.example import Example, Table

BUDGET = 12  # candidates, unless the user says otherwise
JUDGED_TOGETHER = 32  # tables
_BUDGET_OF_A_PART = 4  # candidates; a shorter part helps more than further ones do
_IN_A_ROUND, _CHECKED_IN_A_ROUND = 4, 2  # candidates for a table; judging is slow
_TURNS_FOR_A_NEW_TEXT = 6  # whatever the budget

Parts = list[Table] | None  # those in which a table is told, unless it is told whole


@dataclass
class Writer:
    """Gets each table a checked text. Without a judge no text can be told faulty enough to try again, or to repair.

    Attributes:
        rewards: What gives the learned reward of a table's candidates, if they are to be ranked by it.
        candidates: How many texts the first round has.
        budget: About how many further ones a table may get.
        passed: Each table or part for which the model itself wrote a text that passed, with that text.
    """

    drafter: Drafter
    judge: Judge | None = None
    rewards: Rewards | None = None
    candidates: int = 1
    budget: int = BUDGET
    repairs: bool = True
    passed: list[tuple[Table, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._referee = Referee(self.judge, self.rewards)
        self._allowed = self._referee.allowed

    def as_done(self, examples: Sequence[Example], parts_of_each: Sequence[Parts]) -> Iterator[Work]:
        """Write each table whole or in parts, and repair what the judge does not pass. Yield each when it is final."""
        planned = list(zip(map(Work, examples, count()), parts_of_each, strict=True))
        sizes = chain([FIRST_BATCH], repeat(JUDGED_TOGETHER)) if self.judge else repeat(self.drafter.together)
        for batch in takewhile(bool, split_into(planned, sizes)):
            left = []
            whole = self._write_whole([work for work, parts in batch if not parts])
            for work in chain(whole, self._write_in_parts([(work, parts) for work, parts in batch if parts])):
                if self.repairs and self.judge and _can_be_repaired(work.check):
                    left.append(work)
                else:
                    yield work.finish()
            for is_last in (False, True):
                self._repair([work for work in left if _can_be_repaired(work.check)], plainly=is_last)
            yield from (work.finish() for work in left)

    def practise(self, examples: Sequence[Example], parts_of_each: Sequence[Parts]) -> None:
        """Only collect what passes. Nothing is joined or repaired, which saves half of the judging."""
        pairs = list(zip(map(Work, examples, count()), parts_of_each, strict=True))
        consume(self._write_whole([work for work, parts in pairs if not parts]))
        self._tell([(work, parts) for work, parts in pairs if parts], subject_first=True)

    def _choose(self, contests: Sequence[Contest], budget: int) -> Iterator[Contest]:
        """Run the contests in rounds, and yield each when it is won or has had about `budget` further candidates."""
        turns = 1 + -(-budget // _IN_A_ROUND)
        for turn in range(max(turns, _TURNS_FOR_A_NEW_TEXT)):
            going = [each for each in contests if not each.is_won and (turn < turns or _needs_a_new_text(each))]
            for contest, new in zip(going, self._drafts(going, turn, budget > 0) if going else [], strict=True):
                # A model that knows only whole tables says too much about a part, so each sentence competes too.
                contest.enter(contest.with_sentences(new) if contest.is_part and self.judge else new)
            yield from self._referee.check_until_won(going, _CHECKED_IN_A_ROUND)
        lost = [contest for contest in contests if not contest.is_won]
        for contest in filter(_needs_a_new_text, lost):
            contest.enter([Candidate("")])
            self._referee.check_next([contest] * len(contest.waiting))
        self._referee.close(lost)
        yield from lost

    def _drafts(self, contests: list[Contest], turn: int, has_a_budget: bool) -> list[list[Candidate]]:
        """Write the usual text, then beams, and then samples."""
        tables, first = [contest.example.table for contest in contests], contests[0]  # they are all of one kind
        if turn > 1:
            return self.drafter.samples(tables, _IN_A_ROUND, turn)
        if turn == 1:
            return self.drafter.beams(tables, _IN_A_ROUND, first.subject_first)
        lists = self.drafter.usual(tables, first.subject_first)
        if self.candidates > 1:  # the usual text stays a candidate, so the choice is never worse by the reward
            pairs = zip(lists, self.drafter.beams(tables, self.candidates, first.subject_first), strict=True)
            lists = [list(unique_everseen(usual + beams))[: self.candidates] for usual, beams in pairs]
        if self._allowed and has_a_budget and not first.is_part:  # the usual texts would all be alike
            lists = [own + more for own, more in zip(lists, self.drafter.samples(tables, _IN_A_ROUND, 0), strict=True)]
        return lists

    def _write_whole(self, works: list[Work]) -> Iterator[Work]:
        contests = [Contest(work.example) for work in works]
        owners = {id(contest): work for contest, work in zip(contests, works, strict=True)}
        for contest in self._choose(contests, self.budget):
            work = owners[id(contest)]
            work.check, work.spare, work.tries = contest.check, list(contest.entered.values()), contest.tries
            if work.check.text != work.spare[0].text:
                work.repairs.append(f"chose among {len(work.spare)} candidates")
            yield work
        self.passed += [(contest.example.table, contest.check.text) for contest in contests if contest.is_won]

    def _write_in_parts(self, planned: list[tuple[Work, list[Table]]], tries: int = 3) -> Iterator[Work]:
        """If the joined text is one that a person rejected, the table is told again without any of its sentences."""
        works, told, again = [work for work, _ in planned], self._tell(planned, subject_first=True), []
        texts = [joined(work.example.table, (each.text for each in own)) for work, own in zip(works, told, strict=True)]
        texts = ["" if was_rejected(work.example, text) else text for work, text in zip(works, texts, strict=True)]
        self._check(works, texts, (any(each.cut_off for each in own) for own in told))
        for (work, parts), own in zip(planned, told, strict=True):
            if work.example.rejected and not work.check.text and tries > 1:
                barred = [*work.example.rejected, *(digest_of(each.text) for each in own)]
                again.append((replace(work, example=replace(work.example, rejected=barred), check=Check("")), parts))
                continue
            work.repairs += [f"told in {len(own)} parts"] * (len(own) > 1)
            work.repairs += [each.repair for each in own if each.is_plain]
            work.has_a_template = any(each.is_plain for each in own)
            yield work
        yield from self._write_in_parts(again, tries - 1) if again else ()

    def _repair(self, faulty: list[Work], plainly: bool) -> None:
        """Drop the sentences at fault, add sentences for the facts that are then missing, and keep what is better."""
        works = [replace(work, repairs=list(work.repairs)) for work in faulty]
        self._check(works, [work.without_faulty_sentences() for work in works])
        planned, texts = [(work, work.missing_parts()) for work in works], []
        if plainly:
            told = [list(map(Told.plainly, parts)) for _, parts in planned]
        else:
            told = self._tell(planned, subject_first=not self._allowed)
        for work, own in zip(works, told, strict=True):
            work.repairs += [each.repair for each in own]
            work.has_a_template |= any(each.is_plain for each in own)
            kept, added = [work.check.text], [each.text for each in own]
            texts.append(joined(work.example.table, added[:1] + kept + added[1:] if work.lacks_name else kept + added))
        self._check(works, texts)
        for old, new in zip(faulty, works, strict=True):
            if not was_rejected(old.example, new.check.text) and self._referee.prefers(
                old.example, new.check, old.check
            ):
                old.check, old.repairs, old.has_a_template = new.check, new.repairs, new.has_a_template

    def _tell(self, planned: list[tuple[Work, list[Table]]], subject_first: bool) -> list[list[Told]]:
        """Find a text for each part. A part that fails is halved, and a single fact that fails is stated plainly."""
        contests = [(work, self._contest(work, part, subject_first)) for work, parts in planned for part in parts]
        consume(self._choose([contest for _, contest in contests], min(self.budget, _BUDGET_OF_A_PART)))
        halves = [
            (w, halves_of(each.example.table) if self.repairs and not each.is_won else []) for w, each in contests
        ]
        retold = self._tell(halves, subject_first) if contests else []
        outcomes = (self._outcome(contest, own) for (_, contest), own in zip(contests, retold, strict=True))
        return [list(flatten(own)) for own in split_into(outcomes, [len(parts) for _, parts in planned])]

    def _contest(self, work: Work, part: Table, subject_first: bool) -> Contest:
        """Where the text names its subject already, a part need not."""
        nameless = [slot | {"role": "context"} if slot is name_slot(part) else slot for slot in part]
        is_named = work.check.verdict and not work.lacks_name
        part = nameless if is_named and subject_of(nameless) == subject_of(part) else part  # not a column "model"
        contest = Contest(replace(work.example, table=part), is_part=True, subject_first=subject_first)
        contest.enter(contest.with_sentences(contest.with_sentences(work.spare, whole=False)))
        if self.judge and not subject_first:
            # A model that learned a voice on whole tables garbles a part, unless it keeps to the phrases that it knows.
            contest.voice = self.judge.house_style
        return contest

    def _outcome(self, contest: Contest, halves: list[Told]) -> list[Told]:
        part = contest.example.table
        if not contest.is_won and self.repairs and all(each.is_plain for each in halves):
            return [Told.plainly(part)]
        told = halves or [Told(part, contest.check.text, cut_off="cut_off" in contest.check.problems)]
        if contest.is_won or (halves and not any(each.is_plain for each in halves)):
            self.passed.append((part, joined(part, (each.text for each in told))))
        return told

    def _check(self, works: list[Work], texts: list[str], cut_off: Iterable[bool] = ()) -> None:
        cases = list(map(Case, (work.example.table for work in works), texts, chain(cut_off, repeat(False))))
        for work, check in zip(works, check_cases(cases, self.judge), strict=True):
            work.check = check


def _can_be_repaired(check: Check) -> bool:
    return bool(check.faults) and "language" not in check.problems  # the repairs are in English


def _needs_a_new_text(contest: Contest) -> bool:
    """Tell whether it may lack a text because a person has rejected all that came."""
    return contest.best is None and bool(contest.example.rejected)
