"""Tell whether a row has changed under a text that was written, or approved, for it."""

from collections.abc import Collection, Mapping, Sequence

from more_itertools import map_reduce

from irltt.faithfulness.checks import find_faults
from irltt.faithfulness.matching import mentions, outside
from irltt.faithfulness.typed import answer_of, is_required
from irltt.sheets.fingerprints import digest_of
from irltt.sheets.stamps import Stamp
from irltt.tables.example import Slot, Table, column_key
from irltt.tables.lists import items_of

_LONGEST = 200  # characters of a value that a stamp holds as it is


def facts_in(table: Table) -> dict[str, list[str]]:
    """Give each column's values, as a stamp holds them."""
    return dict(map_reduce(table, lambda slot: column_key(slot["slot"]), lambda slot: _stamped(slot["value"])))


def _stamped(value: str) -> str:
    return value if len(value) <= _LONGEST else f"#{digest_of(value)}"


def changed_columns(stamp: Stamp, table: Table, header: Collection[str]) -> dict[str, tuple[Table, Table]]:
    """Give the values that each column has lost and gained. A column that is gone from `header` has not changed."""
    now, changed = facts_in(table), dict[str, tuple[Table, Table]]()
    for name, values in stamp.facts.items():
        if values != now.get(name) and (name in now or name in header):
            old, new = (_slots(name, each) for each in (values, now.get(name, [])))
            lost = [slot for slot in old if not any(_is_same(slot, other) for other in new)]
            gained = [slot for slot in new if not any(_is_same(slot, other) for other in old)]
            changed |= {name: (lost, gained)} if lost or gained else {}
    return changed


def _slots(name: str, values: Sequence[str]) -> Table:
    return [Slot(slot=name, value=item, row=1) for value in values for item in items_of(value)]


def _is_same(one: Slot, other: Slot) -> bool:
    """A spreadsheet saves 89.50 as 89.5, true as TRUE, and a date in its own way. None of that is a change."""
    if one["value"].casefold() == other["value"].casefold():
        return True
    if answer_of(one) is not None:
        return answer_of(one) == answer_of(other)
    return _states(other["value"], one) and _states(one["value"], other)


def _states(text: str, slot: Slot) -> bool:
    return all(mention.spans for mention in mentions([slot], text))


def outdating(
    changed: Mapping[str, tuple[Table, Table]], allowed: Collection[str], table: Table, text: str
) -> list[str]:
    """Name the changes that the text has not followed: it still has an old value, or lacks a new one that it needs."""
    true = [span for mention in mentions(table, text) for span in mention.spans] if changed else []
    phrases = []
    for name, (lost, gained) in changed.items():
        spans = (span for mention in mentions(lost, text) for span in mention.spans if span not in true)
        needed = [slot for slot in gained if name not in allowed and (lost or is_required(slot))]
        if outside(list(spans), true) or not all(_states(text, slot) for slot in needed):
            phrases.append(f"{name} was {', '.join(slot['value'] for slot in lost) or 'without the new value'}")
    return phrases


def newly_unsupported(table: Table, text: str, listed: str) -> list[str]:
    """For a row without a stamp, name the claims that it lacks and that were not `listed` as unsupported."""
    claims = (each.words for each in find_faults(table, text) if each.kind == "unsupported")
    return [f"the row has no {words}" for words in claims if words and words not in listed]
