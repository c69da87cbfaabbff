"""Tell whether a slot holds a yes or a no."""

import re
from functools import lru_cache

from irltt.tables.example import Slot, is_context
from irltt.tables.linearize import column_words

_YES, _NO = "yes true ✓ ✔ ✔️ ☑ ☑️ ✅ y t 1 1.0", "no false ✗ ✘ ✕ ✖ ✖️ ❌ ☐ n f 0 0.0"
_ANSWERS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

# Under these names the word itself is the value: the answer "yes", the band Yes, or the country NO.
_HOLDS_A_WORD = re.compile(
    r"\b(?:answer|response|reply|vote|verdict|result|label|value|word|text|name|title|artist|band|album|song|film"
    r"|brand|country|nationality|origin|language|lang|locale|code|iso|symbol|formula)\W*\d*$|^\W*\w?\W*\d*$"
)
# Under these a letter is: the size N, or the Model Y.
_HOLDS_A_LETTER = re.compile(
    r"\b(?:size|width|fit|grade|class|type|kind|category|group|model|series|variant|version|generation|letter|initial"
    r"|row|block|zone|line|axis|direction|hemisphere|orientation|facing|aspect|wind|scale|gauge|element|chromosome"
    r"|rating|status|position|region|area|sex|gender|unit|key|colou?r|shape|style)s?\W*\d*$"
)
_VERB = r"^(?:is|are|was|has|have|can|does|allows?|includes?|contains?|accepts?|needs?|requires?)\s(?:(?:it|an?|be)\s)*"
_ASKS = re.compile(rf"{_VERB}|\?$|\by(?:es)?\s?/\s?no?\b|\s(?:flag|yn)$")
# A directory puts the kind of place before its flags, as in `RestaurantsDelivery`. A `business_center` needs its word.
_KIND_OF_PLACE = re.compile(
    r"^(?:(?:restaurants|businesses|hotels)\s|(?:business|restaurant|hotel|property|venue|listing|store|shop|product)\s"
    r"(?=(?:is|has|accepts|offers|allows|serves|takes|good for)\s|parking|delivery|take ?out|reservations|wi ?fi))"
)
_OFFERS = re.compile(r"^(?:offers|provides|serves|takes)\s")
_PLACEHOLDERS = frozenset("N/A n/a N/a #N/A N.A. n.a. NaN nan NULL null <NA> - -- – —".split())
_MAY_HOLD_NA = re.compile(r"countr|nation|region|continent|market|origin|code|iso|symbol|name")
_COUNTS = re.compile(r"\b(?:number|num|no|n|count|qty|quantity|total|times|units|items)\b")
_QUALITY = re.compile(
    r"""(?x)
      (?:proof|safe|free|friendly|made|crafted|resistant|ready|\w{3}less|\w{3}(?<!veget)(?<!time)(?<!vari)[ai]ble)$
    | \b(?:in\ stock|on\ sale|vegan|vegetarian|organic|halal|kosher|active|electric|automatic|fair\ ?trade
        |non\ ?stick|allowed|included|enabled|required|certified|approved|verified|furnished|heated|insulated
        |recycled|assembled|lined|padded|signed|framed|painted|discontinued|refurbished)$
    """
)
_NEVER_COUNTED = re.compile(r"\b(?:wi\s?fi|bluetooth|nfc|gps|smoking|air conditioning)$")


def answer_of(slot: Slot) -> bool | None:
    """Return what a slot that holds a yes or a no says, and `None` for any other slot.

    A 1, a 0, a T or an F counts only under a name that asks a question or names a quality. No spelling counts under
    a name that suggests it is meant as it stands, such as `answer` for "yes" or `size` for "N".

    Example:
        >>> [answer_of({"slot": name, "value": "1", "row": 1}) for name in ("in_stock", "bedrooms")]
        [True, None]
    """
    value = slot["value"]
    return _answer(slot["slot"], value.lower()) if len(value) < 6 and value.lower() in _ANSWERS else None


@lru_cache(maxsize=4096)
def _answer(name: str, value: str) -> bool | None:
    topic = topic_of(name)
    if _ASKS.search(_own_words(name)):
        is_answer = True
    elif value in ("t", "f") or value[0].isdigit():
        is_answer = bool(_QUALITY.search(topic) or _NEVER_COUNTED.search(topic)) and not _COUNTS.search(topic)
    else:
        is_answer = not (_HOLDS_A_WORD.search(topic) or (value in ("y", "n") and _HOLDS_A_LETTER.search(topic)))
    return _ANSWERS[value] if is_answer else None


def _own_words(name: str) -> str:
    """Return a name in words, without those of the records that it is nested in."""
    return _KIND_OF_PLACE.sub("", column_words(name.rstrip(".").rpartition(".")[2]))


@lru_cache(maxsize=4096)
def topic_of(name: str) -> str:
    """Return the words that a column asks about, such as "garden" for `has_garden` or `Garden (Y/N)`."""
    words = re.sub(r"^(?:needs?|requires?)\s(.+?)\W*$", r"\1 required", _OFFERS.sub("", _own_words(name)))
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\([^()]*\)", "", _ASKS.sub("", words))))


@lru_cache(maxsize=4096)
def is_quality(name: str) -> bool:
    """Tell whether a column names what something is, as `handmade` does, rather than what it has."""
    return bool(_QUALITY.search(topic_of(name))) or _own_words(name).startswith("is ")


def is_required(slot: Slot) -> bool:
    """Tell whether a text must state the slot's value. A "no" or an "N/A" may go unsaid.

    A role or aliases demand even those.
    """
    if "role" in slot or "aliases" in slot:
        return not is_context(slot)
    return len(slot["value"]) > 5 or not (answer_of(slot) is False or _is_placeholder(slot))


def _is_placeholder(slot: Slot) -> bool:
    value = slot["value"]
    return value in _PLACEHOLDERS or (value == "NA" and not _MAY_HOLD_NA.search(column_words(slot["slot"])))
