"""Choose the user's descriptions that a chat model is shown. Each must state the facts that it is shown with."""

from collections.abc import Sequence
from dataclasses import replace

from more_itertools import unique_everseen

from irltt.faithfulness.checks import Case, check_cases
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.matching import mentions
from irltt.policies.prompts.examples import Shown
from irltt.tables.example import Example, Table, is_context

EXAMPLES = 4  # in a prompt, unless the user says otherwise
MOST_READ = 32  # descriptions; the judge takes a second or two for each
_LEAST_KEPT = 0.6  # of a table's slots; a text that states fewer would teach the model to say little


def self_contained(cleaned: Sequence[Example], judge: Judge | None) -> list[Example]:
    """Give the descriptions that pass, best first. Their tables lose the facts that they leave out."""
    described = [each for each in cleaned if each.references]
    hopeful = [each for each in described if len(_stated(each, set())) >= _LEAST_KEPT * len(each.table)]
    cases = [Case(each.table, each.references[0]) for each in hopeful]
    checks = judge.meanings(cases) if judge else check_cases(cases)
    lost = [{(each.column, each.value) for each in check.findings if each.kind == "missing"} for check in checks]
    pairs = ((each, _stated(each, own)) for each, own in zip(hopeful, lost, strict=True))
    reduced = [replace(each, table=table) for each, table in pairs if len(table) >= _LEAST_KEPT * len(each.table)]
    checks = check_cases([Case(each.table, each.references[0]) for each in reduced], judge)
    passed = [pair for pair in zip(checks, reduced, strict=True) if not pair[0].faults and pair[0].verdict != "review"]
    return [example for _, example in sorted(passed, key=lambda pair: -pair[0].quality)]


def _stated(example: Example, missing: set[tuple[str | None, str | None]]) -> Table:
    """A check lists only the required values that are missing, so the matcher is asked about the others."""
    unsaid = [each.slot for each in mentions(example.table, example.references[0]) if not each.spans]
    return [
        slot
        for slot in example.table
        if (slot["slot"], slot["value"]) not in missing and not (is_context(slot) and slot in unsaid)
    ]


def best_examples(ranked: Sequence[Example], count: int) -> list[Shown]:
    """Take those that show the most columns between them, and that open in different ways."""
    left = list(unique_everseen(ranked, lambda each: each.references[0]))
    chosen, columns, openings = list[Shown](), set[str](), set[str]()

    def news(each: Example) -> tuple[bool, int]:
        return each.references[0].split()[0] not in openings, len({slot["slot"] for slot in each.table} - columns)

    while left and len(chosen) < count:
        left.remove(best := max(left, key=news))
        chosen.append((best.table, best.references[0]))
        columns |= {slot["slot"] for slot in best.table}
        openings.add(best.references[0].split()[0])
    return chosen
