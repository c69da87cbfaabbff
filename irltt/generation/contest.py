"""The candidates for one table's text, and the one rule by which they are ranked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from irltt.faithfulness.checks import Case, Check, check_cases, find_faults
from irltt.faithfulness.judging.facts import facts_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.sentences import sentences_of
from irltt.faithfulness.variety import Catalogue, Sameness
from irltt.generation.drafting import Candidate
from irltt.generation.wording import is_garbled, repeats_a_number
from irltt.sheets.review import was_rejected
from irltt.tables.example import Example

# The pass mark is for whole texts. A part has few facts and is cheap to write again, so it gets no benefit of a doubt.
_SURE_SUPPORT, _SURE_COVERAGE = 0.85, 0.85
# The more texts are tried, the likelier one passes by a blind spot of the judge. It must then pass by a margin.
_MANY_TRIES, _MARGIN = 4, 0.05
_SURE_COVERAGE_OF_A_LIST = 0.7  # the model is never quite sure of one value among several
_LEAST_VOICE = 0.5  # the share of house phrases
FIRST_BATCH = 8  # tables; a job begins with so few, to show its first texts soon

Rewards = Callable[[Example, Sequence[Candidate]], list[float]]


@dataclass
class Contest:
    """The candidates for one table or part.

    Attributes:
        subject_first: Whether its texts are made to open with the name.
        voice: If set, only candidates that are mostly in its phrases may enter from then on.
        waiting: The candidates that have not been checked.
        best: The best of those that have.
        tries: How many those are.
    """

    example: Example
    is_part: bool = False
    subject_first: bool = False
    voice: HouseStyle | None = None
    entered: dict[str, Candidate] = field(default_factory=dict)  # by text
    waiting: list[Candidate] = field(default_factory=list)
    best: Candidate | None = None
    tries: int = 0

    @property
    def is_won(self) -> bool:
        return bool(self.best and self.best.check and self.is_sure(self.best.check))

    @property
    def check(self) -> Check:
        assert self.best is not None
        assert self.best.check is not None
        return self.best.check

    def is_thin(self, text: str) -> bool:
        """Tell whether a text says too little, although it may have no fault."""
        return False

    def is_padded(self, text: str) -> bool:
        return repeats_a_number(self.example.table, text)

    def amended(self, check: Check) -> Check:
        """Add what is known of the texts of this contest, and not of a text in general."""
        return check

    def is_sure(self, check: Check) -> bool:
        """Tell whether a text is so good that no other need be written. Without a judge, none can be told better."""
        table = self.example.table
        if check.support is None or check.coverage is None:
            return True
        if check.faults:
            return False
        if not self.is_part:
            is_clear = check.verdict == "ready" and not is_borderline(check, self.tries)
            return is_clear and not repeats_a_number(table, check.text)
        names = [fact.name for fact in facts_of(table)]
        least = _SURE_COVERAGE_OF_A_LIST if len(names) > len(set(names)) == 1 else _SURE_COVERAGE
        return check.support >= _SURE_SUPPORT and check.coverage >= least and not is_garbled(table, check.text)

    def enter(self, candidates: Iterable[Candidate]) -> None:
        for each in candidates:
            is_in_voice = self.voice is None or self.voice.share(self.example.table, each.text) >= _LEAST_VOICE
            if each.text not in self.entered and is_in_voice and not was_rejected(self.example, each.text):
                self.entered[each.text] = each
                self.waiting.append(each)

    def with_sentences(self, candidates: Iterable[Candidate], whole: bool = True) -> Iterable[Candidate]:
        """Yield each candidate, if `whole`, and then each of its finished sentences."""
        for each in candidates:
            spans = sentences_of(self.example.table, each.text)[: -1 if each.cut_off else None]
            yield from (*[each] * whole, *(Candidate(each.text[slice(*span)]) for span in spans))

    def case(self, candidate: Candidate) -> Case:
        return Case(self.example.table, candidate.text, candidate.cut_off)


@dataclass
class Ranking:
    """Picks the best of a contest's candidates. Each test decides only among those that tie on the ones before it.

    1. The judge's opinion, for texts that it has read. It is final.
    2. The fewest faults that the matcher sees, which says what the judge should read first.
    3. The least addition to the sameness of the texts so far, beyond what the user's own have.
    4. The highest learned reward.
    5. The model's own order.

    Without a judge only the last two count. With one, a part skips 3 and 4, which were learned on whole texts.
    """

    rewards: Rewards | None
    has_a_judge: bool
    allowed: Sameness | None = None

    def best(self, contest: Contest, candidates: Sequence[Candidate], so_far: Catalogue) -> Candidate:
        for test in self._tests(contest, so_far, are_judged=all(each.check for each in candidates)):
            if len(candidates) > 1:
                scores = test(candidates)
                candidates = [each for each, score in zip(candidates, scores, strict=True) if score == max(scores)]
        return candidates[0]

    def _tests(
        self, contest: Contest, so_far: Catalogue, are_judged: bool
    ) -> Iterable[Callable[[Sequence[Candidate]], list[Any]]]:
        table, allowed, rewards = contest.example.table, self.allowed, self.rewards
        if are_judged:
            yield lambda own: [_standing(contest, each.check) for each in own if each.check]
            return
        if self.has_a_judge:
            yield lambda own: [-len(find_faults(*contest.case(each))) - contest.is_thin(each.text) for each in own]
        if self.has_a_judge and contest.is_part:
            return
        if allowed:
            yield lambda own: [-so_far.excess(table, each.text, allowed) for each in own]
        if rewards:
            yield lambda own: rewards(contest.example, own)


AnyContest = TypeVar("AnyContest", bound=Contest)


class Referee:
    """Has the most promising candidates checked, and remembers the winners so that later texts can differ from them."""

    def __init__(self, judge: Judge | None, rewards: Rewards | None) -> None:
        self.judge, self.allowed = judge, judge.house_style.sameness if judge else None
        self._ranking, self._chosen = Ranking(rewards, bool(judge), self.allowed), Catalogue()

    def check_until_won(self, contests: Sequence[AnyContest], most: int) -> Iterator[AnyContest]:
        """Check up to `most` candidates of each contest, and yield a contest when it is won."""
        for _ in range(most):
            self.check_next(going := [contest for contest in contests if contest.waiting and not contest.is_won])
            yield from (contest for contest in going if contest.is_won)

    def check_next(self, contests: Sequence[Contest]) -> None:
        """Check the most promising candidate of each contest, and keep it if it is the best so far."""
        so_far, picks = self._chosen.copy(), []
        for contest in contests:
            contest.waiting.remove(pick := self._ranking.best(contest, contest.waiting, so_far))
            picks.append(pick)
            if self.allowed:
                so_far.add(contest.example.table, pick.text)
        checks = check_cases([contest.case(pick) for contest, pick in zip(contests, picks, strict=True)], self.judge)
        for contest, pick, check in zip(contests, picks, checks, strict=True):
            contest.tries += 1
            contest.best = self._ranking.best(
                contest, [*filter(None, [contest.best]), pick.checked(contest.amended(check))], so_far
            )
            if self.allowed and contest.is_won and not contest.is_part:
                self._chosen.add(contest.example.table, contest.best.text)

    def close(self, contests: Iterable[Contest]) -> None:
        """Remember the texts that are ready, although they did not win outright."""
        for contest in contests:
            if not contest.is_won and not contest.is_part and contest.check.verdict == "ready":
                self._chosen.add(contest.example.table, contest.check.text)

    def prefers(self, example: Example, new: Check, old: Check) -> bool:
        both = [Candidate(check.text).checked(check) for check in (old, new)]
        return self._ranking.best(Contest(example), both, self._chosen) is both[1]


def is_borderline(check: Check, tries: int) -> bool:
    return tries > _MANY_TRIES and passes_narrowly(check)


def passes_narrowly(check: Check) -> bool:
    return check.pass_mark <= check.quality < check.pass_mark + _MARGIN


def _standing(contest: Contest, check: Check) -> tuple[float, ...]:
    """A text that leaves something out is better than a false one. A repeated fact is true, so the judge likes it."""
    false = len(check.unsupported) + len(check.doubtful) + len({*check.problems} - {"low_quality"})
    is_padded = contest.is_padded(check.text)
    return contest.is_sure(check), check.verdict == "ready", bool(check.text), -false, not is_padded, check.quality
