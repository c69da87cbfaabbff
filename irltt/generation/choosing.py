"""Write candidates for each table until the judge passes one. Judging is slow, so the likeliest are judged first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from irltt.faithfulness.checks import Case, check_cases, find_faults
from irltt.faithfulness.judging.facts import facts_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.variety import Catalogue
from irltt.generation.drafting import Draft, Drafter
from irltt.generation.joining import sentences_of
from irltt.generation.reranking import Reranker
from irltt.generation.wording import is_garbled, repeats_a_number
from irltt.rewards.reward_set import Completion
from irltt.tables.example import Example

Result = dict[str, Any]  # a text with the judge's findings, scores and verdict

_IN_A_ROUND = 4  # candidates that are written for a table
_JUDGED_IN_A_ROUND = 2
# The verdict gives a text the benefit of the doubt. A part has few facts and is cheap to write again, so it gets none.
_SURE_SUPPORT, _SURE_COVERAGE = 0.85, 0.85
_SURE_SUPPORT_OF_A_WHOLE = 0.94  # below this, a ready text is kept only if no better one is found
_SURE_COVERAGE_OF_A_LIST = 0.7  # the model is never quite sure of one value among several
_LEAST_VOICE = 0.5  # the share of house phrases


@dataclass
class Contest:
    """The candidates for one table or part, and the best of those that have been judged."""

    example: Example
    is_part: bool = False
    subject_first: bool = False  # whether its texts are made to open with the name
    voice: HouseStyle | None = None  # if set, only drafts that are mostly in its phrases may enter
    drafts: dict[str, Draft] = field(default_factory=dict)  # by text
    waiting: list[Draft] = field(default_factory=list)
    best: Result = field(default_factory=dict)

    @property
    def is_won(self) -> bool:
        if self.best.get("verdict") != "ready":
            return False
        if not self.is_part:
            is_sure = self.best["support"] >= _SURE_SUPPORT_OF_A_WHOLE
            return is_sure and not repeats_a_number(self.example.table, self.best["text"])
        if is_garbled(self.example.table, self.best["text"]):
            return False
        names = [fact.name for fact in facts_of(self.example.table)]
        least = _SURE_COVERAGE_OF_A_LIST if len(names) > len(set(names)) == 1 else _SURE_COVERAGE
        return self.best["support"] >= _SURE_SUPPORT and self.best["coverage"] >= least

    def enter(self, drafts: Iterable[Draft]) -> None:
        """A model that knows only whole tables says too much about a part, so there each sentence competes too."""
        for draft in drafts:
            for each in (draft, *(self.sentences(draft) if self.is_part else ())):
                if each.text not in self.drafts and self._is_in_voice(each.text):
                    self.drafts[each.text] = each
                    self.waiting.append(each)

    def _is_in_voice(self, text: str) -> bool:
        return self.voice is None or self.voice.share(self.example.table, text) >= _LEAST_VOICE

    def consider(self, result: Result) -> None:
        """Keep a judged candidate if it wins, or is the best so far."""
        if replace(self, best=result).is_won or not self.best or self._rank(result) > self._rank(self.best):
            self.best = result

    def _rank(self, result: Result) -> tuple[float, ...]:
        """A repeated fact is true, so the judge scores it highly. It therefore counts before the judge's score."""
        *soundness, score = goodness(result)
        return *soundness, not repeats_a_number(self.example.table, result["text"]), score

    def sentences(self, draft: Draft) -> list[Draft]:
        spans = sentences_of(self.example.table, draft.text)
        return [Draft(draft.text[slice(*span)]) for span in spans[: -1 if draft.cut_off else None]]

    def case(self, draft: Draft) -> Case:
        return Case(self.example.table, draft.text, draft.cut_off)


def goodness(result: Result) -> tuple[float, ...]:
    """Order results from the worst to the best. A text that leaves something out is better than a false one."""
    false = len(result["unsupported"]) + len(result["doubtful"]) + len(result["problems"])
    return result["verdict"] == "ready", bool(result["text"]), -false, result["support"] * result["coverage"]


class Chooser:
    """Runs contests in rounds: the usual text, then beams, and then samples.

    Candidates are judged in this order: those with the fewest faults that the matcher sees, then those that keep the
    catalogue as varied as the user's own descriptions, and then those with the highest learned reward.
    """

    def __init__(self, drafter: Drafter, judge: Judge, reranker: Reranker | None, candidates: int) -> None:
        self.drafter, self.judge, self.reranker, self.candidates = drafter, judge, reranker, candidates
        self.allowed, self.chosen = judge.house_style.sameness, Catalogue()

    def choose(self, contests: Sequence[Contest], budget: int) -> None:
        """Write up to about `budget` further candidates for each table, and leave the best in its contest."""
        for turn in range(1 + -(-budget // _IN_A_ROUND)):
            if going := [contest for contest in contests if not contest.is_won]:
                for contest, drafts in zip(going, self._drafts(going, turn, budget > 0), strict=True):
                    contest.enter(drafts)
                for _ in range(_JUDGED_IN_A_ROUND):
                    self._judge_next([contest for contest in going if contest.waiting and not contest.is_won])
        for contest in contests:
            if not contest.is_won and not contest.is_part and contest.best["verdict"] == "ready":
                self.chosen.add(contest.example.table, contest.best["text"])

    def _drafts(self, contests: list[Contest], turn: int, has_a_budget: bool) -> list[list[Draft]]:
        tables, first = [contest.example.table for contest in contests], contests[0]  # they are all of one kind
        if turn > 1:
            return self.drafter.samples(tables, _IN_A_ROUND, turn)
        if turn == 1:
            return self.drafter.beams(tables, _IN_A_ROUND, first.subject_first)
        lists = [self.drafter.usual(tables, first.subject_first)]
        if self.candidates > 1:
            lists.append(self.drafter.beams(tables, self.candidates))
        if self.allowed and has_a_budget and not first.is_part:  # the usual texts would all be alike
            lists.append(self.drafter.samples(tables, _IN_A_ROUND, 0))
        return [[draft for drafts in own for draft in drafts] for own in zip(*lists, strict=True)]

    def _judge_next(self, contests: list[Contest]) -> None:
        catalogue, cases = self.chosen.copy(), []
        for contest in contests:
            contest.waiting.remove(draft := self._likeliest(contest, catalogue))
            cases.append(contest.case(draft))
            catalogue.add(contest.example.table, draft.text)
        for contest, result in zip(contests, check_cases(cases, self.judge), strict=True):
            contest.consider(result)
            if contest.is_won and not contest.is_part:
                self.chosen.add(contest.example.table, contest.best["text"])

    def _likeliest(self, contest: Contest, catalogue: Catalogue) -> Draft:
        faults = [len(find_faults(*contest.case(draft))) for draft in contest.waiting]
        drafts = [draft for draft, own in zip(contest.waiting, faults, strict=True) if own == min(faults)]
        if contest.is_part:  # they are in the order of the model's own preference
            return drafts[0]
        if self.allowed:
            excess = [catalogue.excess(contest.example.table, draft.text, self.allowed) for draft in drafts]
            drafts = [draft for draft, own in zip(drafts, excess, strict=True) if own == min(excess)]
        return best_by_reward(self.reranker, self.drafter, contest.example, drafts) if self.reranker else drafts[0]


def best_by_reward(reranker: Reranker, drafter: Drafter, example: Example, drafts: list[Draft]) -> Draft:
    if len(drafts) == 1:
        return drafts[0]
    prompt = drafter.policy.prompt(example.table)
    return drafts[reranker.best([Completion(example, draft.text, list(draft.ids), prompt, []) for draft in drafts])]
