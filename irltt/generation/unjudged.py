"""Write each table's text without a judge: the usual one, or the best of several by the learned reward."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from more_itertools import split_into

from irltt.faithfulness.checks import Case
from irltt.generation.choosing import best_by_reward
from irltt.generation.drafting import Drafter
from irltt.generation.joining import joined
from irltt.generation.reranking import Reranker
from irltt.tables.example import Example, Table


def write_unjudged(
    drafter: Drafter,
    examples: Sequence[Example],
    plans: Sequence[list[Table] | None],
    candidates: int,
    reranker: Callable[[], Reranker],
    bar: Any,
) -> list[Case]:
    """A plan holds the parts of a table that is told in parts. `bar` shows the progress."""
    told = [plan or [example.table] for example, plan in zip(examples, plans, strict=True)]
    parts = [replace(example, table=part) for example, own in zip(examples, told, strict=True) for part in own]
    tables, subject_first = [part.table for part in parts], any(plans)
    bar.total, drafter.on_batch = len(parts) * min(candidates, 2), bar.update
    drafts = [usual for [usual] in drafter.usual(tables, subject_first)]
    if candidates > 1:  # the usual text stays a candidate, so the choice is never worse by the reward
        drafts = [
            best_by_reward(reranker(), drafter, part, [*dict.fromkeys([usual, *beams])][:candidates])
            for part, usual, beams in zip(parts, drafts, drafter.beams(tables, candidates, subject_first), strict=True)
        ]
    cases = []
    for example, plan, own in zip(examples, plans, split_into(drafts, list(map(len, told))), strict=True):
        text = joined(example.table, (draft.text for draft in own)) if plan else own[0].text
        cases.append(Case(example.table, text, any(draft.cut_off for draft in own)))
    return cases
