"""Turn the model's answers and the matcher's findings into a text's scores, findings and verdict."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from numpy import logaddexp

from irltt.faithfulness.checks import Finding, as_result
from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.evidence import Evidence
from irltt.faithfulness.judging.reading import Sentence
from irltt.faithfulness.typed import answer_of

# All of these were chosen on the development parts of the data in benchmarks/faithfulness.py.
_DOUBTFUL_BELOW = -1.5  # a sentence's log-odds of being entailed
_STATED_ABOVE = 1.5  # a fact's
_MISPLACED_BELOW = -1.0  # a fact's lead over its twin
_CONTRADICTED_ABOVE = 0.9  # a probability
_CERTAIN = 5.0  # log-odds; each unit below this costs a sentence the sum of the next three
_COST, _COST_OF_A_NEW_WORD, _COST_IF_CONTRADICTED = 0.06, 0.02, 0.15
_MOST_NEW_WORDS = 8
_COST_OF_A_CLAIM, _COST_OF_A_TWINS_LEAD = 0.2, 0.4
_SOFTNESS = 1.5  # the model is surer than it is right, so a fact's log-odds are divided by this


def weigh(evidence: Evidence, faults: list[Finding]) -> dict[str, Any]:
    """Return the judge's result for one text. `faults` are what the matcher found in it."""
    findings = [each for each in faults if not _is_excused(each, evidence)]
    findings += [*_misplaced(evidence), *_doubtful(evidence)]
    result = as_result(findings, explain=True)
    explained = result.pop("findings")
    return result | {
        "doubtful": [each.words for each in findings if each.kind == "doubtful"],
        "support": round(_support(evidence, len(result["unsupported"])), 6),
        "coverage": round(_coverage(evidence), 6),
        "verdict": "review" if findings else "ready",
        "findings": explained,
    }


def _support(evidence: Evidence, unsupported: int) -> float:
    """Add up the costs of unsure sentences, unsupported claims and swapped values, and map the sum onto 1 to 0."""
    if not evidence.sentences:
        return 0.0
    costs = [_cost(sentence, answer) for sentence, answer in _claims(evidence)]
    # One bad sentence spoils a text, as a sum says. Yet a long text has more harmless doubts, as a mean says.
    sentences = sum(costs) / max(1, len(costs)) ** 0.75
    swap = -min([0.0, *evidence.leads.values()])
    return math.exp(-sentences - _COST_OF_A_CLAIM * unsupported - _COST_OF_A_TWINS_LEAD * swap)


def _cost(sentence: Sentence, answer: Answer) -> float:
    """A doubt is the more likely to be right, the more words the sentence has that its table lacks."""
    doubt = float(logaddexp(0, _CERTAIN - answer.log_odds))
    new_words = min(sentence.new_words, _MOST_NEW_WORDS)
    return doubt * (_COST + _COST_OF_A_NEW_WORD * new_words + _COST_IF_CONTRADICTED * answer.contradiction)


def _coverage(evidence: Evidence) -> float:
    """Average the chances that each fact is stated."""
    if not evidence.sentences:
        return 0.0
    scores = [
        0.0 if _is_misplaced(evidence, at) else (1 + math.tanh((answer.log_odds - _STATED_ABOVE) / _SOFTNESS / 2)) / 2
        for at, answer in enumerate(evidence.statements)
    ]
    return fmean(scores) if scores else 1.0


def _claims(evidence: Evidence) -> list[tuple[Sentence, Answer]]:
    pairs = zip(evidence.reading.sentences, evidence.sentences, strict=True)
    return [(own, answer) for own, answer in pairs if own.is_a_claim or answer.contradiction > _CONTRADICTED_ABOVE]


def _doubtful(evidence: Evidence) -> Iterator[Finding]:
    """Yield the sentences that the table does not bear out, the worst first."""
    for log_odds, (start, end) in sorted((answer.log_odds, sentence.span) for sentence, answer in _claims(evidence)):
        if log_odds < _DOUBTFUL_BELOW:
            yield Finding("doubtful", words=evidence.reading.text[start:end], start=start, end=end)


def _is_misplaced(evidence: Evidence, at: int) -> bool:
    """Tell whether the text has a fact's value, and yet says something else with it."""
    log_odds, contradiction = evidence.statements[at]
    is_swapped = log_odds < _STATED_ABOVE and evidence.leads.get(at, 0.0) < _MISPLACED_BELOW
    return bool(evidence.reading.statements[at].spans) and (is_swapped or contradiction > _CONTRADICTED_ABOVE)


def _misplaced(evidence: Evidence) -> Iterator[Finding]:
    for at, (fact, spans, _) in enumerate(evidence.reading.statements):
        if _is_misplaced(evidence, at):
            column, value, (start, end) = fact.slot["slot"], fact.slot["value"], spans[0]
            if answer_of(fact.slot) is None:
                yield Finding("misplaced", column, value, evidence.reading.text[start:end], start, end)
            else:  # the text has the column's words, and does not say this with them
                yield Finding("missing", column, value)


def _is_excused(finding: Finding, evidence: Evidence) -> bool:
    """Tell whether a fault is none: a name or number in a house phrase, or a value that is there in other words."""
    reading = evidence.reading
    if finding.kind == "unsupported" and finding.start is not None and finding.end is not None:
        return finding.column is None and reading.is_house_style((finding.start, finding.end))
    if finding.kind != "missing":
        return False
    odds = [
        answer.log_odds
        for (fact, _, _), answer in zip(reading.statements, evidence.statements, strict=True)
        if (finding.column, finding.value) == (fact.slot["slot"], fact.slot["value"])
    ]
    return bool(odds and evidence.sentences) and min(odds) > _STATED_ABOVE
