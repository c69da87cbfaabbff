"""Find the columns whose cells are lists, such as "Black, Gray, Orange", and cut such a cell into its items."""

import re
from collections import defaultdict
from collections.abc import Iterable

from irltt.tables.kinds import is_listed

# Neither a comma inside a number nor anything in brackets parts two items.
_BETWEEN_ITEMS = re.compile(r"(?:[;|、，]|(?<!\d),|,(?!\d))(?![^()]{0,80}\))\s*(?:(?:and|or)\s)?")
_MOST_WORDS, _MOST_ITEMS = 5, 100


def items_of(value: str) -> list[str]:
    """Return the distinct items of a cell. Prose is one item.

    >>> items_of("Black, Gray, and Orange"), items_of("1,500 g (dry, packed)")
    (['Black', 'Gray', 'Orange'], ['1,500 g (dry, packed)'])
    """
    items = list(dict.fromkeys(filter(None, map(str.strip, _BETWEEN_ITEMS.split(value)))))
    are_short = all(len(item.split()) <= _MOST_WORDS for item in items) and not value.endswith((".", "!", "?"))
    return items if are_short and 1 < len(items) <= _MOST_ITEMS else [value]


def holds_lists(name: str, values: Iterable[str]) -> bool:
    """Tell a column of lists from one of values with a comma in them, such as "Málaga, Spain" or "May 3, 1960"."""
    cells = {value: items_of(value) for value in values}
    lists = {value: items for value, items in cells.items() if len(items) > 1}
    if not lists or is_listed(name, "not_lists"):
        return False
    if is_listed(name, "lists") or 2 * sum(map(_is_plainly_a_list, lists.items())) > len(lists):
        return True
    places = defaultdict(set)
    for items in cells.values():
        for place, item in enumerate(items):
            places[item].add((place == 0, place == len(items) - 1))
    # A part of a value keeps to its end of the cell. An item turns up at the start of one list and later in another.
    return any(len({first for first, last in own if not (first and last)}) > 1 for own in places.values())


def _is_plainly_a_list(cell: tuple[str, list[str]]) -> bool:
    value, items = cell
    are_words = all(len(item) > 2 and not re.search(r"\d", item) for item in items)
    return are_words and ("," not in value or len(items) > 3 or value.islower())
