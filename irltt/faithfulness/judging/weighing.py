"""Turn the model's answers and the matcher's findings into a text's scores, findings and verdict."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from numpy import logaddexp

from irltt.faithfulness.checks import Check, Finding
from irltt.faithfulness.judging.asking import Answers
from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.reading import Sentence
from irltt.faithfulness.typed import answer_of

# All of these were chosen on the development parts of the data in benchmarks/faithfulness.py.
_DOUBTFUL_BELOW = -1.5  # a sentence's log-odds of being entailed
_STATED_ABOVE = 1.5  # a fact's
_MISPLACED_BELOW = -1.0  # a fact's lead over its twin
_CERTAIN = 5.0  # log-odds; each unit below this costs a sentence the sum of the next three
_COST, _COST_OF_A_NEW_WORD, _COST_IF_CONTRADICTED = 0.06, 0.02, 0.15
_MOST_NEW_WORDS = 8
_COST_OF_A_CLAIM, _COST_OF_A_TWINS_LEAD = 0.2, 0.4
_COST_OF_A_QUESTION = 0.2  # or a model in training could learn to put its inventions as questions
_USUAL_FACTS, _MOST_FACTS = 2, 4  # a fault counts in full with the first, and is shared among at most the second
_SOFTNESS = 1.5  # the model is surer than it is right, so a fact's log-odds are divided by this


def weigh(evidence: Answers, faults: list[Finding]) -> Check:
    """Return the judge's result for one text. `faults` are what the matcher found in it."""
    findings = [each for each in faults if not _is_excused(each, evidence)]
    findings += [*_unstated(evidence), *_doubtful(evidence)]
    if not evidence.sentences and Finding("empty") not in findings:  # it is all punctuation
        findings.append(Finding("empty"))
    check = Check(evidence.reading.text, tuple(findings))
    support, coverage = _support(evidence, len(check.unsupported)), _coverage(evidence)
    return replace(check, support=round(support, 6), coverage=round(coverage, 6))


def _support(evidence: Answers, unsupported: int) -> float:
    """Add up the costs of unsure sentences, unsupported claims and swapped values, and map the sum onto 1 to 0."""
    if not evidence.sentences:
        return 0.0
    costs = [_cost(sentence, answer) for sentence, answer in _claims(evidence)]
    # One bad sentence spoils a text, as a sum says. Yet a long text has more harmless doubts, as a mean says.
    sentences = sum(costs) / max(1, len(costs)) ** 0.75
    questions = _COST_OF_A_QUESTION * sum(
        not each.is_a_claim and each.new_words > 0 for each in evidence.reading.sentences
    )
    swap = -min([0.0, *evidence.leads.values()])
    cost = sentences + questions + _COST_OF_A_CLAIM * unsupported + _COST_OF_A_TWINS_LEAD * swap
    # A fault ruins the description of a single fact, and leaves most of a longer one right.
    return math.exp(-cost * _USUAL_FACTS / min(max(1, len(evidence.statements)), _MOST_FACTS))


def _cost(sentence: Sentence, answer: Answer) -> float:
    """A doubt is the more likely to be right, the more words the sentence has that its table lacks."""
    doubt = float(logaddexp(0, _CERTAIN - answer.log_odds))
    new_words = min(sentence.new_words, _MOST_NEW_WORDS)
    return doubt * (_COST + _COST_OF_A_NEW_WORD * new_words + _COST_IF_CONTRADICTED * answer.contradiction)


def _coverage(evidence: Answers) -> float:
    """Average the chances that each fact is stated."""
    if not evidence.sentences:
        return 0.0
    scores = [
        0.0 if _is_misplaced(evidence, at) else (1 + math.tanh((answer.log_odds - _STATED_ABOVE) / _SOFTNESS / 2)) / 2
        for at, answer in enumerate(evidence.statements)
    ]
    return fmean(scores) if scores else 1.0


def _claims(evidence: Answers) -> list[tuple[Sentence, Answer]]:
    pairs = zip(evidence.reading.sentences, evidence.sentences, strict=True)
    return [(own, answer) for own, answer in pairs if own.is_a_claim or answer.is_contradicted]


def _doubtful(evidence: Answers) -> Iterator[Finding]:
    """Yield the sentences that the table does not bear out, the worst first."""
    pitch = {evidence.reading.sentences[at].span for at in evidence.pitch}
    for answer, span in sorted((answer, sentence.span) for sentence, answer in _claims(evidence)):
        if answer.log_odds < _DOUBTFUL_BELOW:
            kind = "contradicted" if answer.is_contradicted else "pitch" if span in pitch else "doubtful"
            yield Finding(kind, None, None, evidence.reading.text[slice(*span)], *span)


def _is_misplaced(evidence: Answers, at: int) -> bool:
    """Tell whether the text has a fact's value, and yet says something else with it."""
    answer = evidence.statements[at]
    is_swapped = answer.log_odds < _STATED_ABOVE and evidence.leads.get(at, 0.0) < _MISPLACED_BELOW
    return bool(evidence.reading.statements[at].spans) and (is_swapped or answer.is_contradicted)


def _unstated(evidence: Answers) -> Iterator[Finding]:
    """Yield the facts that the text does not state, although the matcher found their values."""
    statements = evidence.reading.statements
    columns = Counter(tuple(each.spans) for each in statements)
    for at, (fact, spans, _) in enumerate(statements):
        column, value = fact.slot["slot"], fact.slot["value"]
        # One "20 cm" may stand for the width, the height or both, and only the model can tell.
        is_anothers = columns[tuple(spans)] > len(spans) > 0 and evidence.statements[at].log_odds < 0
        if is_anothers or (_is_misplaced(evidence, at) and answer_of(fact.slot) is not None):
            yield Finding("missing", column, value)
        elif _is_misplaced(evidence, at):
            yield Finding("misplaced", column, value, evidence.reading.text[slice(*spans[0])], *spans[0])


def _is_excused(finding: Finding, evidence: Answers) -> bool:
    """Tell whether a fault is none: a name or number that is always true, or a value that is there in other words."""
    reading = evidence.reading
    if finding.kind == "unsupported":
        return finding.column is None and reading.is_always_true(finding.words or "")
    if finding.kind != "missing":
        return False
    odds = [
        answer.log_odds
        for (fact, _, _), answer in zip(reading.statements, evidence.statements, strict=True)
        if (finding.column, finding.value) == (fact.slot["slot"], fact.slot["value"])
    ]
    return bool(odds and evidence.sentences) and min(odds) > _STATED_ABOVE
