"""Turn the model's answers and the matcher's findings into a text's scores, findings and verdict."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from irltt.faithfulness.checks import Finding, as_result
from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.evidence import Evidence
from irltt.faithfulness.judging.reading import Sentence
from irltt.faithfulness.typed import answer_of

# These were chosen on the development part of each data set in benchmarks/faithfulness.py.
DOUBTFUL_BELOW = -1.5  # a sentence's log-odds of being entailed; its score there is 0.5
MISPLACED_BELOW = -2.0  # a fact's lead over its twin
PARAPHRASE_ABOVE = 1.5  # the log-odds of a fact whose value the matcher did not find
CONTRADICTED_ABOVE = 0.9  # a probability
_SOFTNESS = 1.5  # the model is far surer than it is right, so its log-odds are divided by this
_FOR_AN_UNSUPPORTED_CLAIM = 0.7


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
    """Multiply the chances that each sentence is borne out, that no values are swapped, and that no claim is wrong."""
    if not evidence.sentences:
        return 0.0
    sentences = math.prod(map(_sentence_score, evidence.reading.sentences, evidence.sentences))
    placing = min((_placing(evidence, at) for at in range(len(evidence.statements))), default=1.0)
    return sentences * placing * _FOR_AN_UNSUPPORTED_CLAIM**unsupported


def _coverage(evidence: Evidence) -> float:
    """Average the chances that each fact is stated. To have the value is half the credit, unless it is misplaced."""
    if not evidence.sentences:
        return 0.0
    scores = [
        (1 + _score(answer.log_odds)) / 2 * _placing(evidence, at) if each.spans else _score(answer.log_odds)
        for at, (each, answer) in enumerate(zip(evidence.reading.statements, evidence.statements, strict=True))
    ]
    return fmean(scores) if scores else 1.0


def _score(log_odds: float, even_at: float = DOUBTFUL_BELOW) -> float:
    return (1 + math.tanh((log_odds - even_at) / _SOFTNESS / 2)) / 2  # the logistic function, without an overflow


def _sentence_score(sentence: Sentence, answer: Answer) -> float:
    is_harmless = not sentence.is_a_claim and answer.contradiction <= CONTRADICTED_ABOVE
    return 1.0 if is_harmless else _score(answer.log_odds)


def _placing(evidence: Evidence, at: int) -> float:
    """The chance that a value which the text has stands in its own role."""
    if not evidence.reading.statements[at].spans:
        return 1.0
    uncontradicted = 1 - evidence.statements[at].contradiction / 2 / CONTRADICTED_ABOVE
    return min(uncontradicted, _score(evidence.leads.get(at, math.inf), MISPLACED_BELOW))


def _doubtful(evidence: Evidence) -> Iterator[Finding]:
    """Yield the sentences that the table does not bear out, the worst first."""
    sentences, text = evidence.reading.sentences, evidence.reading.text
    scores = map(_sentence_score, sentences, evidence.sentences)
    for score, (start, end) in sorted(zip(scores, (each.span for each in sentences), strict=True)):
        if score < 0.5:
            yield Finding("doubtful", words=text[start:end], start=start, end=end)


def _misplaced(evidence: Evidence) -> Iterator[Finding]:
    for at, (fact, spans, _) in enumerate(evidence.reading.statements):
        if _placing(evidence, at) < 0.5:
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
    return bool(odds and evidence.sentences) and min(odds) > PARAPHRASE_ABOVE
