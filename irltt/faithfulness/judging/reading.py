"""Work out what to ask an entailment model about one text and its table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from irltt.faithfulness.judging.entailment import Question
from irltt.faithfulness.judging.facts import Fact, as_premise, facts_of, is_in_the_name, subject_of, without_note
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.sentences import as_statement, sentence_spans
from irltt.faithfulness.typed import is_required
from irltt.tables.example import Table

_SHORT_QUESTION = re.compile(r"(?:\S+\s+){0,3}\S+\?")
_LONG_WORD = re.compile(r"\w{4,}")
_BARE_NUMBER = re.compile(r"[-−\d\s.,]+")


class Sentence(NamedTuple):
    """A sentence of the text, with the question whether the table bears it out."""

    span: Span
    question: Question
    is_a_claim: bool  # a house phrase or a rhetorical question is none, and need only contradict nothing
    house_phrases: tuple[str, ...]  # that it holds among other words
    new_words: int  # of four letters or more, that begin like no word of the table


class StatedFact(NamedTuple):
    """A fact that the text must state, with the places of its value and the sentences that should state it."""

    fact: Fact
    spans: list[Span]
    premise: tuple[str, ...]

    def question(self, **changes: str) -> Question:
        """Ask whether the text states the fact, or what the fact would be with another `value` or `subject`."""
        return Question(self.premise, self.fact._replace(**changes).sentence())  # type: ignore[arg-type]


class Reading:
    """A text and its table, cut into the `sentences` that need support and the `statements` that need coverage."""

    def __init__(self, table: Table, text: str, style: HouseStyle) -> None:
        self.table, self.text, self.subject = table, text, subject_of(table)
        self.mentions = mentions(table, text)
        self._by_value = {each.value: each for each in self.mentions}
        self._by_slot = {(each.slot["slot"], each.value): each for each in self.mentions}
        self._in_style = {place for span in style.spans(table, text) for place in range(*span)}
        self._spans = sentence_spans(text, [span for each in self.mentions for span in each.spans])
        self._numbers = {place: number for number, span in enumerate(self._spans) for place in range(*span)}
        facts = list(map(self._as_the_text_spells_it, facts_of(table)))
        self._premise = as_premise(facts, self.subject)
        self._stems = {word[:4].lower() for part in (self.subject, *self._premise) for word in _LONG_WORD.findall(part)}
        self._explained = self._in_style | {at for each in self.mentions for span in each.spans for at in range(*span)}
        self.sentences = list(map(self._sentence, self._spans))
        required = (fact for fact in facts if is_required(fact.slot) and not is_in_the_name(fact.slot, fact.subject))
        self.statements = list(map(self._statement, required))

    def is_house_style(self, span: Span) -> bool:
        return all(place in self._in_style for place in range(*span) if self.text[place].isalnum())

    def _mention(self, fact: Fact) -> Mention:
        value = fact.slot["value"]
        return self._by_slot.get((fact.slot["slot"], value)) or self._by_value[value]

    def _as_the_text_spells_it(self, fact: Fact) -> Fact:
        """The matcher knows that "1.07 kg" is 1070 g, and knows the user's aliases. The model need not."""
        spellings = {self.text[start:end] for start, end in self._mention(fact).spans}
        if len(spellings) != 1 or not ("aliases" in fact.slot or any(map(str.isdigit, fact.value))):
            return fact
        [spelling] = spellings
        loses_its_unit = _BARE_NUMBER.fullmatch(spelling) and not _BARE_NUMBER.fullmatch(fact.value)
        return fact if loses_its_unit else fact._replace(value=spelling)

    def _sentence(self, span: Span) -> Sentence:
        words, opening = self.text[slice(*span)], f"This is about {self.subject}."
        hypothesis = as_statement(words, without_note(self.subject))
        is_a_claim = not (self.is_house_style(span) or self._is_rhetorical(span))
        phrases = tuple(self._house_phrases(span)) if is_a_claim else ()
        question = Question(self._premise, hypothesis, opening)
        return Sentence(span, question, is_a_claim, phrases, self._count_new_words(span))

    def _is_rhetorical(self, span: Span) -> bool:
        """Tell whether a sentence is a short question with no value in it, such as "Going somewhere?"."""
        if not _SHORT_QUESTION.fullmatch(self.text, *span):
            return False
        values = (own for each in self.mentions if each.value != self.subject for own in each.spans)
        return not any(span[0] <= start < span[1] for start, _ in values)

    def _count_new_words(self, span: Span) -> int:
        words = (word for word in _LONG_WORD.finditer(self.text, *span) if word.start() not in self._explained)
        return sum(word[0][:4].lower() not in self._stems for word in words)

    def _house_phrases(self, span: Span) -> Iterator[str]:
        kept = "".join(self.text[place] if place in self._in_style else "\n" for place in range(*span))
        return (phrase.strip(" ,;:.") + "." for phrase in kept.split("\n") if len(phrase.split()) > 2)

    def _statement(self, fact: Fact) -> StatedFact:
        """A value that the text has is judged in its own sentences, with the last one that names its subject."""
        spans = self._mention(fact).spans
        if own := {self._numbers[start] for start, _ in spans if start in self._numbers}:
            named = [number for number in self._sentences_with(fact.subject) if number <= min(own)]
            own.add(max(named, default=0))
        premise = tuple(self.text[slice(*span)] for span in ([self._spans[at] for at in sorted(own)] or self._spans))
        return StatedFact(
            fact._replace(subject=without_note(fact.subject), value=without_note(fact.value)), spans, premise
        )

    def _sentences_with(self, subject: str) -> list[int]:
        spans = self._by_value[subject].spans if subject in self._by_value else []
        return [self._numbers[start] for start, _ in spans if start in self._numbers]
