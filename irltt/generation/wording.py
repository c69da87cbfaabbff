"""Tell when a text is garbled or padded in one of the ways that an entailment model passes."""

import re

from irltt.faithfulness.judging.facts import facts_of, name_slot
from irltt.faithfulness.padding import concision
from irltt.faithfulness.sentences import sentences_of
from irltt.generation.joining import VERB, opening_of
from irltt.tables.example import Table

_SUBJECTS = re.compile(r"(?:It|Its|He|His|She|Her|The)\b")
_STEM = 5  # letters


def is_garbled(part: Table, text: str) -> bool:
    """Tell whether a part's text repeats a value or, if it opens with its subject, has one of the faults below.

    Example:
        >>> part = [{"slot": "name", "value": "Up", "row": 1}]
        >>> part += [{"slot": "director of photography", "value": "Bo", "row": 2}]
        >>> is_garbled(part, "Up was shot by Bo."), is_garbled(part, "Up was directed by photographer Bo.")
        (False, True)
    """
    if concision(part, text) < 1:  # "navy with navy trim" fills the place of a value that the part lacks
        return True
    if not (opening := opening_of(part)) or not text.startswith(opening):
        return False
    lacks_a_verb = re.match(rf"{re.escape(opening)} (?!{VERB}|[(-]|and )[a-z]", text)  # "Alva price is £9"
    strays = any(not _SUBJECTS.match(text, start) for start, _ in sentences_of(part, text)[1:])
    shouts = any(word not in repr(part) for word in re.findall(r"\b[A-Z_]{4,}\b", text))  # as the prompt spells columns
    mangles = any(_mangles(fact.name, text.lower()) for fact in facts_of(part))
    return bool(lacks_a_verb) or strays or shouts or mangles


def repeats_a_number(table: Table, text: str) -> bool:
    """Tell whether a text states a number of its table twice. Good prose may repeat a name, but seldom a number."""
    name = name_slot(table)
    numbers = [slot for slot in table if slot is not name and any(map(str.isdigit, slot["value"]))]
    # A triple's subject is a name too, so it is blanked.
    return bool(text.strip()) and concision([slot | {"subject": ""} for slot in numbers], text) < 1


def _mangles(column: str, text: str) -> bool:
    """A long column's name may be quoted, or put in other words. Its words in a new order seldom mean the same."""
    stems = {word[:_STEM] for word in re.findall(r"\w{4,}", column)}
    return (
        column.count(" ") > 1 and column not in text and sum(bool(re.search(rf"\b{stem}", text)) for stem in stems) > 1
    )
