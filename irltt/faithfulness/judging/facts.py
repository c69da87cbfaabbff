"""Put a table into plain sentences, which is what an entailment model has learned to read."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from more_itertools import chunked, map_reduce

from irltt.faithfulness.typed import answer_of, spoken
from irltt.faithfulness.typed.answers import is_quality, topic_of
from irltt.tables.example import Slot, Table, is_context
from irltt.tables.kinds import is_subjects_name
from irltt.tables.linearize import slot_words

_UNNAMED = "this item"
_KINDS = re.compile(r"instance of|(?:product |item |eat )?(?:type|kind|category)")
_VERB = re.compile(
    r"(?:is|are|was|were|has|have|had|can|does|includes|contains|allows|needs|requires"
    r"|replaces|follows|precedes|depicts|shares|produces|owns|operates)\b"
)
_RELATION = re.compile(r"\b(?:of|by|in|for|to|at|from|on|as|with|after|near)$|^\w+ed (?:in|by|on|at|from)\b")
_NOTE = re.compile(r"(?<=\S) \([^()]*\)$")
_VALUES_IN_A_SENTENCE = 8


class Fact(NamedTuple):
    """One slot of a table, with what it is said of, and how its value is to be worded."""

    slot: Slot
    subject: str
    value: str
    is_one_of_several: bool = False

    @property
    def name(self) -> str:
        """The column's name in words, without its unit."""
        return spoken(self.slot)[0]

    def sentence(self, pronoun: bool = False) -> str:
        """State the fact, with "it" for its subject if `pronoun` is set.

        Example:
            >>> Fact({"slot": "weight_g", "value": "660", "row": 1}, "Mira", "660 g").sentence()
            'The weight of Mira is 660 g.'
        """
        name, subject, value = self.name, "It" if pronoun else self.subject, self.value
        if (answer := answer_of(self.slot)) is not None:
            return f"{subject} {_yes_or_no(self.slot['slot'], answer)}."
        if is_kind(self.slot):
            return f"{subject} is {'an' if value[:1].lower() in 'aeiou' else 'a'} {value}."
        if _VERB.match(name):
            return f"{subject} {name} {value}."
        if _RELATION.search(name):
            return f"{subject} is {name} {value}."
        if pronoun:
            return f"Its {name} is {value}."
        return f"{'One' if self.is_one_of_several else 'The'} {name} of {subject} is {value}."


def facts_of(table: Table) -> list[Fact]:
    """Return a fact for each value. A slot that qualifies the first of its row is said of that one's value."""
    name, subject = name_slot(table), subject_of(table)
    heads: dict[int, Slot] = {}
    facts = []
    for slot in table:
        head = heads.setdefault(slot["row"], slot)
        own = subject if head is slot or head is name else f"{subject}'s {spoken(head)[0]} {head['value']}"
        if slot["value"] and (slot is not name or len(table) == 1):
            facts.append(Fact(slot, slot.get("subject") or own, spoken(slot)[1].strip('"')))
    values = Counter(map(_topic, facts))
    return [fact._replace(is_one_of_several=values[_topic(fact)] > 1) for fact in facts]


def as_premise(facts: Iterable[Fact], subject: str) -> tuple[str, ...]:
    """Word the facts to follow "This is about `subject`". Those of other subjects come last, so "it" stays clear.

    A column's values share a sentence, since the model takes "Its director is A" to rule out a second director.
    """
    groups = sorted(map_reduce(facts, _topic).values(), key=lambda group: group[0].subject != subject)
    parts = (part for group in groups for part in chunked(group, _VALUES_IN_A_SENTENCE))
    joined = (part[0]._replace(value=_listed([fact.value for fact in part]), is_one_of_several=False) for part in parts)
    return tuple(fact.sentence(pronoun=fact.subject == subject) for fact in joined)


def triples_of(table: Table) -> list[tuple[str, str, str]]:
    """Return a subject, a relation and its values for each column, which is how instruction-tuned models know data.

    Example:
        >>> cells = [("name", "Alva"), ("category", "lamp"), ("wood", "oak"), ("wood", "elm")]
        >>> triples_of([{"slot": key, "value": value, "row": row} for row, (key, value) in enumerate(cells, 1)])
        [('Alva', 'type', 'lamp'), ('Alva', 'wood', 'oak and elm')]
    """
    return [
        (
            first.subject,
            "type" if is_kind(first.slot) else first.name,
            _listed([*dict.fromkeys(f.value for f in group)]),
        )
        for group in map_reduce(facts_of(table), _topic).values()
        for first in group[:1]
    ]


def is_kind(slot: Slot) -> bool:
    """Tell whether a slot says what kind of thing its subject is."""
    return bool(_KINDS.fullmatch(spoken(slot)[0]))


def is_in_the_name(slot: Slot, subject: str) -> bool:
    """Tell whether a slot only repeats a word of its subject's name, as a family name does."""
    return slot_words(slot["slot"]).endswith(" name") and slot["value"] in subject.split()


def without_note(value: str) -> str:
    """Drop a note in brackets at the end of a name, as in "Lotus Eaters (band)". A text need not repeat it."""
    return _NOTE.sub("", value)


def name_slot(table: Table) -> Slot | None:
    """Return the slot that names what the table is about, if it has one."""
    named = (slot for slot in table if "subject" not in slot and is_subjects_name(slot["slot"]))
    return min((slot for slot in named if slot["value"]), key=is_context, default=None)


def subject_of(table: Table) -> str:
    """Return what the table is about. For triples, this is the subject that most of them have."""
    if subjects := Counter(slot["subject"] for slot in table if "subject" in slot):
        return subjects.most_common(1)[0][0]
    return name["value"] if (name := name_slot(table)) else _UNNAMED


def _topic(fact: Fact) -> tuple[str, str]:
    return fact.subject, fact.slot["slot"]


def _listed(values: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(values[:-1]), values[-1]]))


def _yes_or_no(name: str, answer: bool) -> str:
    topic, is_said = topic_of(name), "is" if answer else "is not"
    if is_quality(name) and not topic.endswith(("included", "allowed", "required")):
        return f"{is_said} {topic}"
    return f"has {'' if answer else 'no '}{topic}"
