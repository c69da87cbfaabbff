"""Work out what to ask an entailment model about one text and its table."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irltt.faithfulness.judging.entailment import Question
from irltt.faithfulness.judging.facts import (
    Fact,
    as_premise,
    facts_of,
    is_in_the_name,
    is_kind,
    subject_of,
    without_note,
)
from irltt.faithfulness.judging.pitch import fact_words
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.markers import without_markers
from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.sentences import as_statement, sentence_spans
from irltt.faithfulness.typed import answer_of, is_required
from irltt.faithfulness.typed.answers import topic_of
from irltt.tables.example import Table

_SHORT_QUESTION = re.compile(r"(?:\S+\s+){0,3}\S+\?")
_LONG_WORD = re.compile(r"\w{4,}")
_CLAUSE = re.compile(r"(?:[^,;:—–]|[,:](?=\d))+")
_SPOKEN = re.compile(r"(?i)\b(?:an?|the|it|this|we|us|our|you|yours?|yourself|so|too|every|any)\b|[!?]")
_LABEL = re.compile(r"(?:\w+ ){0,2}\w+:")
_BARE_NUMBER = re.compile(r"[-−\d\s.,]+")


class Sentence(NamedTuple):
    """A sentence of the text, with the question whether the table bears it out."""

    span: Span
    question: Question
    is_a_claim: bool  # a house phrase, a heading or a rhetorical question is none, and need only contradict nothing
    house_phrases: tuple[str, ...]  # that it holds among other words
    new_words: int  # of four letters or more, that begin like no word of the table
    remarks: tuple[str, ...] = ()  # its clauses without a value, each with "it" for the subject
    may_be_pitch: bool = False  # it has neither a value nor a word that makes it a claim of fact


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

    def __init__(self, table: Table, text: str, style: HouseStyle, always_true: Sequence[str] = ()) -> None:
        self.table, self.text, self.subject = table, text, subject_of(table)
        self.mentions = mentions(table, text)
        self._by_value = {each.value: each for each in self.mentions}
        self._by_slot = {(each.slot["slot"], each.value): each for each in self.mentions}
        values = [span for each in self.mentions for span in each.spans]
        self.in_values = {place for span in values for place in range(*span)}
        names = (each for each in self.mentions if each.value == self.subject or is_kind(each.slot))
        self._in_names = {place for each in names for span in each.spans for place in range(*span)}
        self._always_true = [_words(each) for each in always_true]
        self._spans = sentence_spans(without_markers(text), values)
        self._numbers = {place: number for number, span in enumerate(self._spans) for place in range(*span)}
        facts = list(map(self._as_the_text_spells_it, facts_of(table)))
        self._premise = (*as_premise(facts, self.subject), *always_true)
        self._stems = {word[:4].lower() for part in (self.subject, *self._premise) for word in _LONG_WORD.findall(part)}
        self._in_facts = {place for word in self._new(fact_words(), (0, len(text))) for place in range(*word.span())}
        self._in_style = {place for span in style.spans(table, text) for place in range(*span)}
        self.sentences = list(map(self._sentence, self._spans))
        required = (fact for fact in facts if is_required(fact.slot) and not is_in_the_name(fact.slot, fact.subject))
        self.statements = list(map(self._statement, required))
        self.denials = [pair for fact in facts if answer_of(fact.slot) is False for pair in self._denials(fact)]

    def _denials(self, fact: Fact) -> Iterator[tuple[int, Question]]:
        """Yield each sentence that has a name from a "no" column, as "Linux" is of `has_linux_release`, by its number.

        The matcher does not know every wording of such a column, and among many facts the model overlooks one "no".
        """
        words = "|".join(map(re.escape, topic_of(fact.slot["slot"]).split()))
        names = re.finditer(rf"(?<=[\w,] )(?=[A-Z])(?i:{words})\b", self.text) if words else ()
        places = (name.start() for name in names if name.start() not in self.in_values)
        for number in sorted({self._numbers[place] for place in places if place in self._numbers}):
            yield number, Question((self.sentences[number].question.hypothesis,), fact.sentence())

    def is_always_true(self, words: str) -> bool:
        return any(_words(words) in each for each in self._always_true)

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
        question, letters = Question(self._premise, hypothesis, opening), self._letters(span)
        new_words = sum(word.start() not in self._in_style for word in self._new(_LONG_WORD, span))
        if _words(words) in self._always_true:
            return Sentence(span, question, False, (), 0)
        if letters & self._in_facts:  # such a claim is not excused, however often it recurs
            return Sentence(span, question, True, (), len(self._new(_LONG_WORD, span)))
        if letters <= self._in_names or _LABEL.fullmatch(words):
            return Sentence(span, question, False, (), 0)
        if self._is_rhetorical(span):
            return Sentence(span, question, False, (), new_words)
        if not letters & self.in_values and not _SPOKEN.search(words):  # a specification, such as "Dropped shoulders."
            return Sentence(span, question, True, (), len(self._new(_LONG_WORD, span)))
        is_a_claim, remarks = not letters <= self._in_style, tuple(self._remarks(span))
        phrases = tuple(self._house_phrases(span)) if is_a_claim else ()
        may_be_pitch = not letters & self.in_values - self._in_names
        return Sentence(span, question, is_a_claim, phrases, new_words, remarks, may_be_pitch)

    def _letters(self, span: Span) -> set[int]:
        return {place for place in range(*span) if self.text[place].isalnum()}

    def _remarks(self, span: Span) -> Iterator[str]:
        for clause in _CLAUSE.finditer(self.text, *span):
            if (
                self._new(_LONG_WORD, clause.span())
                and not self._letters(clause.span()) & self.in_values - self._in_names
            ):
                masked = "".join("\0" if at in self._in_names else self.text[at] for at in range(*clause.span()))
                remark = re.sub(r"(?i)(?:\b(?:the|our|this|an?) )?\0[\0 ]*(?<! )", "it", masked).strip(" .")
                yield f"{remark[:1].upper()}{remark[1:]}."

    def _is_rhetorical(self, span: Span) -> bool:
        """Tell whether a sentence is a short question with no value in it, such as "Going somewhere?"."""
        if not _SHORT_QUESTION.fullmatch(self.text, *span):
            return False
        values = (own for each in self.mentions if each.value != self.subject for own in each.spans)
        return not any(span[0] <= start < span[1] for start, _ in values)

    def _new(self, pattern: re.Pattern[str], span: Span) -> list[re.Match[str]]:
        """Find the words that are in no value, and begin like no word of the table."""
        words = (word for word in pattern.finditer(self.text, *span) if word.start() not in self.in_values)
        return [word for word in words if word[0][:4].lower() not in self._stems]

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


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])
