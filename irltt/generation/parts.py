"""Cut a table into parts that are each told in a sentence or two, and join those sentences into one text."""

import re
from collections.abc import Iterable, Sequence

from more_itertools import chunked, constrained_batches, divide, map_reduce, unique_everseen

from irltt.faithfulness.judging.facts import as_premise, facts_of, is_kind, name_slot, subject_of
from irltt.faithfulness.judging.sentences import sentence_spans
from irltt.faithfulness.matching import find_value, mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.typed import is_required
from irltt.tables.example import Slot, Table
from irltt.tables.linearize import slot_words

Row = list[Slot]  # a fact, with the slots that qualify it

_GENDER = re.compile(r"sex|gender|sex or gender")
_OF_A_PERSON = re.compile(r"occupation|profession|citizenship|nationality|birth|born|death|(?:given|family) name")
_PRONOUNS = {"male": ("He", "His"), "female": ("She", "Her")}


def count_facts(table: Table) -> int:
    return len(_rows(table, table))


def parts_of(table: Table, size: int, wanted: Iterable[Slot] | None = None) -> list[Table]:
    """Cut the facts that a text must state, or only the `wanted` slots, into tables of about `size` facts.

    Every part names the subject. What kind of thing that is comes first, and a column's values stay together.

    Example:
        >>> cells = {"name": "Alva", "wood": "oak", "price": "£9", "type": "lamp"}
        >>> table = [{"slot": key, "value": cells[key], "row": row} for row, key in enumerate(cells, 1)]
        >>> [[slot["value"] for slot in part] for part in parts_of(table, 2)]
        [['Alva', 'lamp', 'oak'], ['Alva', '£9']]
    """
    columns = map_reduce(_rows(table, table if wanted is None else list(wanted)), _column).values()
    ordered = sorted(columns, key=lambda rows: not is_kind(rows[0][0]))
    groups = [group for rows in ordered for group in chunked(rows, 2 * size)]
    # The further values of a column are only a list, so each counts as half a fact.
    batches = constrained_batches(groups, 2 * size, get_len=lambda group: len(group) + 1, strict=False)
    return [_named(table, [row for group in batch for row in group]) for batch in batches] or [
        _named(table, []) or table
    ]


def halves_of(part: Table) -> list[Table]:
    """Cut a part in two, between columns if it has several. A single fact has no halves."""
    rows = _rows(part, part)
    columns = list(map_reduce(rows, _column).values())
    groups = columns if len(columns) > 1 else [[row] for row in rows]
    return [_named(part, [row for group in half for row in group]) for half in divide(2, groups)] if rows[1:] else []


def plain_text(part: Table) -> str:
    """State a part's facts without a model, in sentences such as "The price of Alva is £9."."""
    facts = [fact for fact in facts_of(part) if fact.slot is not name_slot(part)]
    text = " ".join(as_premise(facts, subject="")) or f"This is {subject_of(part)}."
    return text if name_slot(part) else text[0].upper() + text[1:]


def sentences_of(table: Table, text: str) -> list[Span]:
    return sentence_spans(text, [span for each in mentions(table, text) for span in each.spans])


def joined(table: Table, texts: Iterable[str]) -> str:
    """Join texts about one subject, with a pronoun where a sentence would name it once more.

    Example:
        >>> joined([{"slot": "name", "value": "Alva", "row": 1}], ["Alva is oak", "The price of Alva is £9."])
        'Alva is oak. Its price is £9.'
    """
    own = (text[slice(*span)] for text in texts for span in sentences_of(table, text))
    sentences = [each + "." * each[-1].isalnum() for each in unique_everseen(own)]
    if not name_slot(table) or not (pronouns := _pronouns(table)):
        return " ".join(sentences)
    name = subject_of(table)
    first = next((at for at, sentence in enumerate(sentences) if find_value(name, sentence)), len(sentences))
    return " ".join(
        [*sentences[: first + 1], *(_with_pronoun(each, table, *pronouns) for each in sentences[first + 1 :])]
    )


def _rows(table: Table, wanted: Sequence[Slot]) -> list[Row]:
    """A value that is only a word of the name, such as a family name, needs no sentence of its own."""
    name = name_slot(table)

    def is_told(slot: Slot) -> bool:
        is_in_name = name and "name" in slot_words(slot["slot"]).split() and find_value(slot["value"], name["value"])
        return slot in wanted and is_required(slot) and bool(slot["value"]) and not is_in_name

    rows = map_reduce((slot for slot in table if slot is not name), lambda slot: slot["row"]).values()
    told = ([slot for slot in row if slot is row[0] or is_told(slot)] for row in rows if any(map(is_told, row)))
    return list(unique_everseen(told, lambda row: (_column(row), *(slot["value"] for slot in row))))


def _column(row: Row) -> tuple[str | None, str]:
    return row[0].get("subject"), row[0]["slot"]


def _named(table: Table, rows: list[Row]) -> Table:
    named = [[name], *rows] if (name := name_slot(table)) else rows
    return [slot | {"row": number} for number, row in enumerate(named, 1) for slot in row]


def _pronouns(table: Table) -> tuple[str, str] | None:
    """A person keeps their name unless the table gives their gender."""
    cells = [(slot_words(slot["slot"]), slot["value"].lower()) for slot in table]
    is_person = any(_OF_A_PERSON.search(name) or value in ("human", "person") for name, value in cells)
    genders = (_PRONOUNS.get(value) for name, value in cells if _GENDER.fullmatch(name))
    return next(genders, None) if is_person else ("It", "Its")


def _with_pronoun(sentence: str, table: Table, plain: str, possessive: str) -> str:
    subject = subject_of(table)
    if any(subject in (value := slot["value"]) and value != subject and value in sentence for slot in table):
        return sentence  # the name is part of another value here
    name = rf"(?:[Tt]he )?{re.escape(subject)}"
    for pattern, replacement in (
        (rf"{name}['’]s ", f"{possessive} "),
        (rf"{name} (?=(?:is|was|has|had|\w+ed|[a-z]+s) )", f"{plain} "),
        (rf"The ([a-z' -]+) of {name} (?=(?:is|are|was|were) )", rf"{possessive} \1 "),
    ):
        if found := re.match(pattern, sentence):
            return found.expand(replacement) + sentence[found.end() :]
    return sentence
