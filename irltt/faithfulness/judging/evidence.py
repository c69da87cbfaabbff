"""Ask the entailment model about many texts at once, and collect its answers for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from irltt.faithfulness.judging.entailment import Answer, Entailment, Question
from irltt.faithfulness.judging.reading import Reading, Sentence, Statement
from irltt.faithfulness.typed import answer_of

_SURE = 2.5  # log-odds above which nothing more is asked
_SUSPECTS, _PARTNERS = 2, 3  # for one text


@dataclass
class Evidence:
    """The model's answers on one text: one for each of the reading's sentences, and one for each of its statements.

    `leads` holds, for the statements that were compared with a twin, the log-odds by which the fact beats the twin.
    """

    reading: Reading
    sentences: list[Answer]
    statements: list[Answer]
    leads: dict[int, float] = field(default_factory=dict)


def gather(entailment: Entailment, readings: Sequence[Reading]) -> list[Evidence]:
    """Ask about every sentence and every statement, and then more about those that the model is unsure of."""

    def ask(questions: list[list[Question]]) -> list[list[Answer]]:
        answers = iter(entailment.ask([question for own in questions for question in own]))
        return [list(islice(answers, len(own))) for own in questions]

    sentences = ask([[each.question for each in reading.sentences] for reading in readings])
    statements = ask([[each.question() for each in reading.statements] for reading in readings])
    found = list(map(Evidence, readings, sentences, statements))

    retries = [(own, at) for own in found for at, each in enumerate(own.reading.sentences) if each.house_phrases]
    retries = [(own, at) for own, at in retries if _is_only_unsure(own.sentences[at])]
    again = entailment.ask([_with_house_phrases(own.reading.sentences[at]) for own, at in retries])
    for (own, at), answer in zip(retries, again, strict=True):
        own.sentences[at] = max(own.sentences[at], answer)

    twins = [(own, twin) for own in found for twin in _twins(own)]
    for (own, twin), answers in zip(twins, ask([list(twin.values()) for _, twin in twins]), strict=True):
        lead = sum(own.statements[at].log_odds - answer.log_odds for at, answer in zip(twin, answers, strict=True))
        for at in twin:
            own.leads[at] = min(lead / 2, own.leads.get(at, lead / 2))  # a swap with the subject is half the evidence
    return found


def _is_only_unsure(answer: Answer) -> bool:
    return answer.log_odds < _SURE and not answer.is_contradicted  # no house phrase may overrule the table


def _with_house_phrases(sentence: Sentence) -> Question:
    return sentence.question._replace(premise=sentence.question.premise + sentence.house_phrases)


def _twins(evidence: Evidence) -> Iterator[dict[int, Question]]:
    """Yield what some facts would be if two values had changed places, by the number of each fact's statement.

    A model is often unsure of a fact only because a column's name is an odd word for it. The twin has the same odd
    word, so the comparison shows a swap far better than either answer does.
    """
    statements, odds = evidence.reading.statements, [answer.log_odds for answer in evidence.statements]
    placed = [at for at, each in enumerate(statements) if each.spans and answer_of(each.fact.slot) is None]
    placed.sort(key=odds.__getitem__)
    for rank, at in enumerate(placed[:_SUSPECTS]):
        if odds[at] < _SURE:
            own = statements[at]
            for other in islice((other for other in placed[rank + 1 :] if _differ(own, statements[other])), _PARTNERS):
                partner = statements[other]
                yield {at: own.question(value=partner.fact.value), other: partner.question(value=own.fact.value)}
            if odds[at] < 0:
                yield {at: own.question(subject=own.fact.value, value=own.fact.subject)}


def _differ(first: Statement, second: Statement) -> bool:
    return first.fact.value != second.fact.value and first.fact.name != second.fact.name
