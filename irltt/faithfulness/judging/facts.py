"""Put a table into plain sentences, which is what an entailment model has learned to read."""

import re
from typing import NamedTuple

from irltt.faithfulness.typed import answer_of, spoken
from irltt.faithfulness.typed.answers import is_quality, topic_of
from irltt.tables.example import Slot, Table, is_context
from irltt.tables.linearize import slot_words

_UNNAMED = "this item"
_NAMES = re.compile(r"(?:(?:full|product|item|model|article|page) )?(?:name|title)(?: id)?|product|item|model")
_KINDS = re.compile(r"instance of|(?:product |item |eat )?(?:type|kind|category)")
_VERB = re.compile(r"(?:is|are|was|were|has|have|had|can|does|includes|contains|allows|needs|requires)\b")
_RELATION = re.compile(r"\b(?:of|by|in|for|to|at|from|on|as|with|after|near)$|^\w+ed (?:in|by|on|at|from)\b")


class Fact(NamedTuple):
    """One slot of a table, with what it is said of."""

    slot: Slot
    subject: str

    def sentence(self, value: str | None = None) -> str:
        """State the fact, or what it would be if its value were `value`.

        Example:
            >>> Fact({"slot": "weight_g", "value": "660", "row": 1}, "Mira").sentence()
            'The weight of Mira is 660 g.'
        """
        if (answer := answer_of(self.slot)) is not None:
            return f"{self.subject} {_yes_or_no(self.slot['slot'], answer)}."
        name, own = spoken(self.slot)
        value = (value or own).strip('"')
        if _KINDS.fullmatch(name):
            return f"{self.subject} is {'an' if value[:1].lower() in 'aeiou' else 'a'} {value}."
        if _VERB.match(name):
            return f"{self.subject} {name} {value}."
        if _RELATION.search(name):
            return f"{self.subject} is {name} {value}."
        return f"The {name} of {self.subject} is {value}."


def facts_of(table: Table) -> list[Fact]:
    """Return a fact for each value. A slot that qualifies the first of its row is said of that one's value."""
    name, subject = name_slot(table), subject_of(table)
    heads: dict[int, Slot] = {}
    facts = []
    for slot in table:
        head = heads.setdefault(slot["row"], slot)
        own = subject if head is slot or head is name else f"{subject}'s {spoken(head)[0]} {head['value']}"
        if slot["value"] and (slot is not name or len(table) == 1):
            facts.append(Fact(slot, slot.get("subject") or own))
    return facts


def name_slot(table: Table) -> Slot | None:
    """Return the slot that names what the table is about, if it has one."""
    named = (slot for slot in table if "subject" not in slot and _NAMES.fullmatch(slot_words(slot["slot"])))
    return min((slot for slot in named if slot["value"]), key=is_context, default=None)


def subject_of(table: Table) -> str:
    """Return what the table is about. For triples, this is the subject that most of them have."""
    if subjects := [slot["subject"] for slot in table if "subject" in slot]:
        return max(dict.fromkeys(subjects), key=subjects.count)
    return name["value"] if (name := name_slot(table)) else _UNNAMED


def _yes_or_no(name: str, answer: bool) -> str:
    topic, is_said = topic_of(name), "is" if answer else "is not"
    if is_quality(name) and not topic.endswith(("included", "allowed", "required")):
        return f"{is_said} {topic}"
    return f"has {'' if answer else 'no '}{topic}"
