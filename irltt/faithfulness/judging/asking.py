"""Ask the entailment model about many texts at once, and collect its answers for each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from irltt.faithfulness.judging.entailment import Answer, Entailment, Question
from irltt.faithfulness.judging.pitch import leanings
from irltt.faithfulness.judging.reading import Reading, Sentence, StatedFact
from irltt.faithfulness.judging.settling import SETTLED, settled_facts
from irltt.faithfulness.typed import answer_of

_SURE = 2.5  # log-odds above which nothing more is asked
_HIGHEST = 6.0  # log-odds that a twin seldom gets
_PLAINLY_PITCH = 1.0  # log-odds; a phrase that the user has approved needs only to be no likelier a feature
_SUSPECTS, _PARTNERS = 2, 3  # for one text; with shortcuts, a suspect's only partner is the next most doubtful fact


@dataclass
class Answers:
    """The model's answers on one text: one for each of the reading's sentences, and one for each of its statements.

    `leads` holds, for the statements that were compared with a twin, the log-odds by which the fact beats the twin.
    `settled` holds the statements that the matcher answered, and `pitch` the sentences that are harmless pitch.
    """

    reading: Reading
    sentences: list[Answer]
    statements: list[Answer]
    leads: dict[int, float] = field(default_factory=dict)
    settled: set[int] = field(default_factory=set)
    pitch: set[int] = field(default_factory=set)


def gather(entailment: Entailment, readings: Sequence[Reading], shortcuts: bool = True) -> list[Answers]:
    """Ask about every sentence, then about the statements, and then more about those that the model is unsure of.

    With `shortcuts`, a question is left out if the matcher can answer it, or if its answer would hardly matter.
    """
    sentences = _ask(entailment, [dict(enumerate(each.question for each in own.sentences)) for own in readings])
    found = [
        Answers(reading, list(answers.values()), [SETTLED] * len(reading.statements))
        for reading, answers in zip(readings, sentences, strict=True)
    ]
    _ask_about_denials(entailment, found)
    for own in found if shortcuts else ():
        own.settled = settled_facts(own.reading, own.sentences)
    _ask_about_statements(entailment, found)
    _tell_pitch_from_facts(entailment, found)
    _retry_with_house_phrases(entailment, found)
    _compare_with_twins(entailment, found, *((_HIGHEST, 1) if shortcuts else (math.inf, _PARTNERS)))
    return found


def _ask(entailment: Entailment, questions: list[dict[int, Question]]) -> list[dict[int, Answer]]:
    answers = iter(entailment.ask([question for own in questions for question in own.values()]))
    return [{at: next(answers) for at in own} for own in questions]


def _ask_about_statements(entailment: Entailment, found: list[Answers]) -> None:
    questions = [
        {at: each.question() for at, each in enumerate(own.reading.statements) if at not in own.settled}
        for own in found
    ]
    for own, answers in zip(found, _ask(entailment, questions), strict=True):
        for at, answer in answers.items():
            own.statements[at] = answer


def _ask_about_denials(entailment: Entailment, found: list[Answers]) -> None:
    denials = [(own, at, question) for own in found for at, question in own.reading.denials]
    for (own, at, _), answer in zip(denials, entailment.ask([each[2] for each in denials]), strict=True):
        if answer.is_contradicted:
            own.sentences[at] = min(own.sentences[at], answer)


def _tell_pitch_from_facts(entailment: Entailment, found: list[Answers]) -> None:
    """Of the sentences that the table does not bear out, take the excuse from any that states a fact."""
    unsure = [
        (own, at, each)
        for own in found
        for at, each in enumerate(own.reading.sentences)
        if _is_only_unsure(own.sentences[at]) and (each.may_be_pitch or each.house_phrases or not each.is_a_claim)
    ]
    answers = iter(leanings(entailment, [remark for *_, sentence in unsure for remark in sentence.remarks]))
    for own, at, sentence in unsure:
        leaning = min(islice(answers, len(sentence.remarks)), default=0.0)
        if leaning < 0:
            own.reading.sentences[at] = sentence._replace(is_a_claim=True, house_phrases=())
        elif leaning > _PLAINLY_PITCH and sentence.is_a_claim and sentence.may_be_pitch:
            own.pitch.add(at)


def _retry_with_house_phrases(entailment: Entailment, found: list[Answers]) -> None:
    retries = [(own, at) for own in found for at, each in enumerate(own.reading.sentences) if each.house_phrases]
    retries = [(own, at) for own, at in retries if _is_only_unsure(own.sentences[at])]
    again = entailment.ask([_with_house_phrases(own.reading.sentences[at]) for own, at in retries])
    for (own, at), answer in zip(retries, again, strict=True):
        own.sentences[at] = max(own.sentences[at], answer)


def _compare_with_twins(entailment: Entailment, found: list[Answers], highest: float, partners: int) -> None:
    """Only a twin that wins counts. If its first half has lost by too much, the second is not asked about."""
    twins = [(own, twin) for own in found for twin in _twins(own, partners)]
    firsts = _ask(entailment, [dict(islice(twin.items(), 1)) for _, twin in twins])
    undecided = []
    for (own, twin), first in zip(twins, firsts, strict=True):
        lead = sum(own.statements[at].log_odds for at in twin) - sum(each.log_odds for each in first.values())
        if lead < highest:
            undecided.append((own, twin, lead))
    seconds = _ask(entailment, [dict(islice(twin.items(), 1, None)) for _, twin, _ in undecided])
    for (own, twin, lead), second in zip(undecided, seconds, strict=True):
        lead -= sum(each.log_odds for each in second.values())
        for at in twin:
            own.leads[at] = min(lead / 2, own.leads.get(at, lead / 2))  # a swap with the subject is half the evidence


def _is_only_unsure(answer: Answer) -> bool:
    return answer.log_odds < _SURE and not answer.is_contradicted  # no house phrase may overrule the table


def _with_house_phrases(sentence: Sentence) -> Question:
    return sentence.question._replace(premise=sentence.question.premise + sentence.house_phrases)


def _twins(evidence: Answers, partners: int) -> Iterator[dict[int, Question]]:
    """Yield what some facts would be if two values had changed places, by the number of each fact's statement.

    A model is often unsure of a fact only because a column's name is an odd word for it. The twin has the same odd
    word, so the comparison shows a swap far better than either answer does.
    """
    statements, odds = evidence.reading.statements, [answer.log_odds for answer in evidence.statements]
    placed = [at for at, each in enumerate(statements) if each.spans and answer_of(each.fact.slot) is None]
    placed = sorted((at for at in placed if at not in evidence.settled), key=odds.__getitem__)
    for rank, at in enumerate(placed[:_SUSPECTS]):
        if odds[at] < _SURE:
            own = statements[at]
            for other in islice((other for other in placed[rank + 1 :] if _differ(own, statements[other])), partners):
                partner = statements[other]
                yield {at: own.question(value=partner.fact.value), other: partner.question(value=own.fact.value)}
            if odds[at] < 0:
                yield {at: own.question(subject=own.fact.value, value=own.fact.subject)}


def _differ(first: StatedFact, second: StatedFact) -> bool:
    return first.fact.value != second.fact.value and first.fact.name != second.fact.name
