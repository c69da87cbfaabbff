"""Tell whether a slot holds a yes or a no."""

import re
from functools import lru_cache

from irltt.tables.example import Slot, is_context
from irltt.tables.linearize import slot_words

_PLAIN = dict.fromkeys("yes true ✓ ✔ ✔️ ☑ ☑️ ✅".split(), True) | dict.fromkeys("no false ✗ ✘ ✕ ✖ ✖️ ❌ ☐".split(), False)
_AMBIGUOUS = dict.fromkeys(("y", "t", "1", "1.0"), True) | dict.fromkeys(("n", "f", "0", "0.0"), False)
_ANSWERS = _PLAIN | _AMBIGUOUS

# Under these names the word itself is the value: the answer "yes", the band Yes, or the country NO.
_HOLDS_A_WORD = re.compile(
    r"\b(?:answer|response|reply|vote|verdict|result|label|value|word|name|title|artist|band|album|song|film|brand"
    r"|country|nationality|origin|language|lang|locale|code|iso|symbol|formula)\W*\d*$"
)
_ASKS = re.compile(r"^(?:is|are|was|has|have|can|does|allows?|includes?|needs?|requires?)\s|\?$|\by(?:es)?/no?\b")
_COUNTS = re.compile(r"\b(?:number|num|no|n|count|qty|quantity|total|times|units|items|\w+s(?<!ss)(?= \w+ed$))\b")
_QUALITY = re.compile(
    r"""(?x)
      (?:proof|safe|free|friendly|made|resistant|ready|\w{3}less|(?<!veget)(?<!time)(?<!vari)\w{3}[ai]ble)$
    | \b(?:in\ stock|on\ sale|vegan|vegetarian|organic|halal|kosher|wi-?\ ?fi|bluetooth|nfc|gps|active|electric
        |automatic|waterproof|smoking|outdoor|fair\ ?trade|allowed|included|enabled|required|certified|approved
        |verified|furnished|heated|insulated|recycled|assembled|lined|padded|signed|framed|crafted|painted)$
    """
)


def answer_of(slot: Slot) -> bool | None:
    """Return what a slot that holds a yes or a no says, and `None` for any other slot.

    A 1, a 0, a Y or an N counts only under a name that asks a question or names a quality.

    Example:
        >>> [answer_of({"slot": name, "value": "1", "row": 1}) for name in ("in_stock", "bedrooms")]
        [True, None]
    """
    value = slot["value"]
    return _answer(slot["slot"], value.lower()) if len(value) < 6 and value.lower() in _ANSWERS else None


@lru_cache(maxsize=4096)
def _answer(name: str, value: str) -> bool | None:
    words = " ".join(slot_words(name).split())
    if _ASKS.search(words.rpartition(".")[2]):
        return _ANSWERS[value]
    if value in _PLAIN:
        return None if _HOLDS_A_WORD.search(words) else _PLAIN[value]
    return _AMBIGUOUS[value] if _QUALITY.search(words) and not _COUNTS.search(words) else None


def is_required(slot: Slot) -> bool:
    """Tell whether a text must state the slot's value. A "no" may go unsaid, unless a role or its aliases demand it."""
    return not is_context(slot) and ("role" in slot or "aliases" in slot or answer_of(slot) is not False)
