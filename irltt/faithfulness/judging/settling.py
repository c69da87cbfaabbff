"""Find the facts that a text plainly states, so that the model need not be asked about them."""

import re
from collections.abc import Iterable, Sequence

from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.reading import Reading, StatedFact
from irltt.faithfulness.search import Span
from irltt.faithfulness.typed import answer_of
from irltt.faithfulness.typed.cells import cell_of
from irltt.faithfulness.typed.measures import Measure, measures_in

# These were chosen on the development parts of the data in benchmarks/faithfulness.py.
SETTLED = Answer(5.0)  # about the median of the model's own answers on such facts
_SURE, _VERY_SURE, _CERTAIN = 2.5, 4.0, 5.0  # a sentence's log-odds of being entailed
_LINK = r"(?:\W+(?:is|are|was|were|of|an?|the))*\W+"
_LONGEST_LINK = 30  # characters


def settled_facts(reading: Reading, sentences: Sequence[Answer]) -> set[int]:
    """Return the numbers of the statements that need no question, given the model's answers on the `sentences`.

    If the table bears out every sentence that has a value, only the value's role is left in doubt, since the model
    often overlooks a swap. So a fact is settled if the matcher can also tell that the value has no other role, or if
    the model is surer of those sentences than it usually is of one with a swap.
    """
    settled = set()
    for at, statement in enumerate(reading.statements):
        own = [number for number, each in enumerate(reading.sentences) if _overlap([each.span], statement.spans)]
        odds = min((sentences[number].log_odds for number in own), default=0.0)
        if odds <= _SURE or _shares_its_words(statement, reading):
            continue
        if (
            odds > _CERTAIN
            or answer_of(statement.fact.slot) is not None  # the matcher finds a yes or a no by its column's words
            or _is_beside_its_column(statement, reading)
            or _is_the_only_such_quantity(statement, reading)
            or (odds > _VERY_SURE and _is_the_only_column(statement, [reading.sentences[n].span for n in own], reading))
        ):
            settled.add(at)
    return settled


def _overlap(first: Sequence[Span], second: Sequence[Span]) -> bool:
    return any(a < d and c < b for a, b in first for c, d in second)


def _shares_its_words(statement: StatedFact, reading: Reading) -> bool:
    """Tell whether the value's words may be another column's, or a part of another value or of a name."""
    columns = (each.spans for each in reading.statements if each is not statement)
    values = (each.spans for each in reading.mentions if each.spans is not statement.spans)
    return any(_overlap(statement.spans, spans) for spans in (*columns, *values))


def _is_beside_its_column(statement: StatedFact, reading: Reading) -> bool:
    """As in "its colour is red" and "2 doors". This does not say whose they are, so only one subject may have any."""
    fact, text = statement.fact, reading.text
    if any(each.fact.name == fact.name and each.fact.subject != fact.subject for each in reading.statements):
        return False
    name = r"\W+".join(map(re.escape, fact.name.split()))
    before, after = re.compile(rf"(?i)\b{name}s?{_LINK}$"), re.compile(rf"(?i)[ -]{name}s?\b")
    reach = len(fact.name) + _LONGEST_LINK
    return bool(name) and any(
        before.search(text, max(0, start - reach), start) or after.match(text, end) for start, end in statement.spans
    )


def _is_the_only_such_quantity(statement: StatedFact, reading: Reading) -> bool:
    """Tell whether the value is the only weight, say, or the only price, in both the table and the text."""
    cell = cell_of(statement.fact.slot)
    if not (cell.is_whole and (own := _dimensions(cell.measures))):
        return False
    in_table = [each for each in reading.table if own & _dimensions(cell_of(each).measures)]
    in_text = [(each.start, each.end) for each in measures_in(reading.text) if own & _dimensions([each])]
    return len(in_table) == 1 and bool(in_text) and all(_overlap([span], statement.spans) for span in in_text)


def _dimensions(measures: Iterable[Measure]) -> set[str]:
    return {unit.dimension for measure in measures for unit in measure.units}


def _is_the_only_column(statement: StatedFact, sentences: Sequence[Span], reading: Reading) -> bool:
    """Tell whether the value's sentences hold no value that it could have changed places with."""
    beside = (each.fact for each in reading.statements if _overlap(each.spans, sentences))
    return all((fact.subject, fact.name) == (statement.fact.subject, statement.fact.name) for fact in beside)
