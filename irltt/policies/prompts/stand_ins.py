"""Show a model words that it can spell in the place of those that it cannot, and put the table's own back after."""

import re
from collections.abc import Callable, Iterator
from itertools import count, product

from irltt.faithfulness.scripts import fold
from irltt.tables.example import Slot, Table

_WORD = re.compile(r"[^\s.,;:!?()\"'/|-]+")
_SHORTEST = 4  # letters; without its accents, a shorter word is too often a common one, as "Thé" is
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
        taken, self.words = {word.lower() for word in words}, dict[str, str]()
        for word in words:
            if can_spell and not all(can_spell(char) for char in word if char.isalpha()):
                tried = _options(_unaccented(word, can_spell))
                tried = (name for name in tried if all(can_spell(char) for char in name if char.isalpha()))
                self.words[word] = stand_in = next(name for name in tried if name.lower() not in taken)
                taken.add(stand_in.lower())
        # A model may also drop an accent that it can spell.
        plain = {_unaccented(word, str.isascii): word for word in words if len(word) >= _SHORTEST}
        self._own = {key: word for key, word in plain.items() if key.lower() not in taken}
        for word, stand_in in self.words.items():
            self._own |= {_capitalised(stand_in): _capitalised(word), stand_in: word}
        self.table = list(map(self._hidden, table)) if self.words else table

    def restore(self, text: str) -> str:
        return _WORD.sub(lambda word: self._own.get(word[0], word[0]), text) if self._own else text

    def _hidden(self, slot: Slot) -> Slot:
        def hide(cell: str) -> str:
            return _WORD.sub(lambda word: self.words.get(word[0], word[0]), cell)

        hidden = slot | {"value": hide(slot["value"]), "stands_for": slot["value"]}
        return hidden | {"subject": hide(slot["subject"])} if "subject" in slot else hidden


def _unaccented(word: str, keeps: Callable[[str], bool]) -> str:
    def plain(char: str) -> str:
        return fold(char).capitalize() if char.isupper() else fold(char)

    return "".join(char if not char.isalpha() or keeps(char) else plain(char) for char in word)


def _capitalised(word: str) -> str:
    return word[:1].upper() + word[1:]


def _options(plain: str) -> Iterator[str]:
    if len(plain) >= _SHORTEST:
        yield plain
    for length in count(1):
        yield from map("".join, product(_SYLLABLES[0], *[_SYLLABLES[1]] * length))
