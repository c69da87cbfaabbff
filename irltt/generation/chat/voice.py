"""Choose the user's descriptions that a chat model is shown. Each must state the facts that it is shown with."""

from collections.abc import Sequence
from dataclasses import replace

from irltt.faithfulness.checks import Case, Check, check_cases
from irltt.faithfulness.judging.facts import subject_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.sentences import sentences_of
from irltt.policies.prompts.examples import Shown
from irltt.tables.example import Example, Table, is_context

EXAMPLES = 4  # in a prompt, unless the user says otherwise
MOST_READ = 32  # descriptions; the judge takes a second or two for each
_SHORTEST_PITCH = 6  # words
_LEAST_KEPT = 0.6  # of a table's slots; a text that states fewer would teach the model to say little


def self_contained(cleaned: Sequence[Example], judge: Judge | None) -> list[tuple[Example, Check]]:
    """Give the descriptions that have no fault, best first. Their tables lose the facts that they leave out."""
    described = [each for each in cleaned if each.references]
    hopeful = [each for each in described if len(_stated(each, set())) >= _LEAST_KEPT * len(each.table)]
    cases = [Case(each.table, each.references[0]) for each in hopeful]
    checks = judge.meanings(cases) if judge else check_cases(cases)
    lost = [{(each.column, each.value) for each in check.findings if each.kind == "missing"} for check in checks]
    pairs = ((each, _stated(each, own)) for each, own in zip(hopeful, lost, strict=True))
    reduced = [replace(each, table=table) for each, table in pairs if len(table) >= _LEAST_KEPT * len(each.table)]
    checks = check_cases([Case(each.table, each.references[0]) for each in reduced], judge)
    passed = [(example, check) for example, check in zip(reduced, checks, strict=True) if not check.faults]
    return sorted(passed, key=lambda pair: -pair[1].quality)


def _stated(example: Example, missing: set[tuple[str | None, str | None]]) -> Table:
    """A check lists only the required values that are missing, so the matcher is asked about the others."""
    unsaid = [each.slot for each in mentions(example.table, example.references[0]) if not each.spans]
    return [
        slot
        for slot in example.table
        if (slot["slot"], slot["value"]) not in missing and not (is_context(slot) and slot in unsaid)
    ]


def pitch_of(cleaned: Sequence[Example]) -> list[str]:
    """Give the whole sentences that have no value of their row but its name, which is replaced by a stand-in."""
    found = []
    for table, text in ((each.table, each.references[0]) for each in cleaned if each.references):
        for span in sentences_of(table, text):
            sentence = text[slice(*span)].replace(subject_of(table), "[name]")
            if len(sentence.split()) >= _SHORTEST_PITCH and not any(each.spans for each in mentions(table, sentence)):
                found.append(sentence)
    return found


def best_examples(ranked: Sequence[tuple[Example, Check]], count: int) -> list[Shown]:
    """Take the best of those that the judge passes and that are whole sentences, since a model copies any slip."""
    texts = {check.text: example.table for example, check in ranked if check.verdict != "review"}
    return [(table, text) for text, table in texts.items() if not text[0].islower() and not text[-1].isalnum()][:count]
