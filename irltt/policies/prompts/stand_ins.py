"""Show a model words that it can spell in the place of those that it cannot, and put the table's own back after."""

import re
from collections.abc import Callable, Iterator
from itertools import count, product

from irltt.faithfulness.scripts import fold
from irltt.tables.example import Slot, Table

_WORD = re.compile(r"[^\s.,;:!?()\"'/|-]+")
_SYLLABLES = ("Vel", "Tar", "Dor", "Kes", "Bal", "Nor"), ("mon", "sin", "ver", "lan", "dis", "tal")


class StandIns:
    """Replaces each word of a table that has a letter which `can_spell` refuses.

    The stand-in is the word without its accents. Where that is not enough, or is another word of the table, it is a
    made-up name. Without `can_spell`, nothing is replaced or restored.

    Example:
        >>> names = StandIns([{"slot": "name", "value": "Čapek of Киев", "row": 1}], str.isascii)
        >>> names.table[0]["value"], names.restore("Capek lived in Velmon.")
        ('Capek of Velmon', 'Čapek lived in Киев.')
    """

    def __init__(self, table: Table, can_spell: Callable[[str], bool] | None) -> None:
        cells = [cell for slot in table for cell in (slot["value"], slot.get("subject", ""))]
        words = dict.fromkeys(word for cell in cells if can_spell for word in _WORD.findall(cell))
        taken, self.words = {word.lower() for word in words}, {}
        for word in words:
            if can_spell and not all(can_spell(char) for char in word if char.isalpha()):
                plain = "".join(char if can_spell(char) or not char.isalpha() else _unaccented(char) for char in word)
                tried = (name for name in _options(plain) if all(can_spell(char) for char in name if char.isalpha()))
                self.words[word] = stand_in = next(name for name in tried if name.lower() not in taken)
                taken.add(stand_in.lower())
        # A model may also drop an accent that it can spell.
        self._own = {fold(word): word for word in words if fold(word) not in taken}
        self._own |= {stand_in.lower(): word for word, stand_in in self.words.items()}
        self.table = list(map(self._hidden, table)) if self.words else table

    def restore(self, text: str) -> str:
        return _WORD.sub(lambda word: self._own.get(word[0].lower(), word[0]), text) if self._own else text

    def _hidden(self, slot: Slot) -> Slot:
        def hide(cell: str) -> str:
            return _WORD.sub(lambda word: self.words.get(word[0], word[0]), cell)

        hidden = slot | {"value": hide(slot["value"])}
        return hidden | {"subject": hide(slot["subject"])} if "subject" in slot else hidden


def _unaccented(char: str) -> str:
    return fold(char).capitalize() if char.isupper() else fold(char)


def _options(plain: str) -> Iterator[str]:
    yield plain
    for length in count(1):
        yield from map("".join, product(_SYLLABLES[0], *[_SYLLABLES[1]] * length))
