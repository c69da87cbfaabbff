"""Cut a table into parts that are each told in a sentence or two."""

from collections.abc import Iterable, Sequence

from more_itertools import chunked, constrained_batches, divide, map_reduce, unique_everseen

from irltt.faithfulness.judging.facts import as_premise, facts_of, is_in_the_name, is_kind, name_slot, subject_of
from irltt.faithfulness.typed import is_required
from irltt.generation.joining import goes_without_saying, said_by_a_pronoun
from irltt.tables.example import Slot, Table

FACTS_PER_PART = 3  # unless the user says otherwise

FactSlots = list[Slot]  # a fact, with the slots that qualify it


def parts_of(table: Table, size: int, wanted: Iterable[Slot] | None = None) -> list[Table]:
    """Cut the facts that a text must state, or only the `wanted` slots, into tables of about `size` facts.

    Every part names the subject. What kind of thing that is comes first, and a column's values stay together.

    Example:
        >>> cells = {"name": "Alva", "wood": "oak", "price": "£9", "type": "lamp"}
        >>> table = [{"slot": key, "value": cells[key], "row": row} for row, key in enumerate(cells, 1)]
        >>> [[slot["value"] for slot in part] for part in parts_of(table, 2)]
        [['Alva', 'lamp', 'oak'], ['Alva', '£9']]
    """
    rows = _rows(table, table if wanted is None else list(wanted))
    if wanted is None:
        rows = [row for row in rows if not goes_without_saying(row[0])] or rows
    others = [row for row in rows if row[0] not in said_by_a_pronoun(table)]
    if wanted is None and len(rows) > len(others) > 1:  # with a second part, "he" or "she" says the rest
        rows, size = others, min(size, len(others) - 1)
    columns = map_reduce(rows, _column).values()
    ordered = sorted(columns, key=lambda rows: not is_kind(rows[0][0]))
    groups = [group for rows in ordered for group in chunked(rows, 2 * FACTS_PER_PART)]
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


def _rows(table: Table, wanted: Sequence[Slot]) -> list[FactSlots]:
    """A value that is only a word of the name, such as a family name, needs no sentence of its own."""
    name, subject = name_slot(table), subject_of(table)

    def is_told(slot: Slot) -> bool:
        return slot in wanted and is_required(slot) and bool(slot["value"]) and not is_in_the_name(slot, subject)

    rows = map_reduce((slot for slot in table if slot is not name), lambda slot: slot["row"]).values()
    told = ([slot for slot in row if slot is row[0] or is_told(slot)] for row in rows if any(map(is_told, row)))
    return list(unique_everseen(told, lambda row: (_column(row), *(slot["value"] for slot in row))))


def _column(row: FactSlots) -> tuple[str | None, str]:
    return row[0].get("subject"), row[0]["slot"]


def _named(table: Table, rows: list[FactSlots]) -> Table:
    named = [[name], *rows] if (name := name_slot(table)) else rows
    return [slot | {"row": number} for number, row in enumerate(named, 1) for slot in row]
