"""Make more examples from a few descriptions, by putting other rows' values into them."""

import random
import re
from collections.abc import Sequence
from itertools import cycle, islice

from more_itertools import map_reduce

from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.matching import Mention, mentions
from irltt.faithfulness.search import Span
from irltt.faithfulness.sentences import sentences_of
from irltt.faithfulness.typed import answer_of, is_required
from irltt.tables.example import Example, Slot, Table

_SHORTENED = 0.2  # the share of copies that lose a sentence with its facts, so that the model learns to do without


def swapped_copies(examples: Sequence[Example], count: int, style: HouseStyle, seed: int = 0) -> list[Example]:
    """Make `count` copies of the described examples, each with values from the same columns of any rows.

    A value is swapped only where the description spells it exactly as the table does, and a number only for a number.
    A copy lacks the sentences that have no value and are not house `style`, since they may be true of one row alone.

    Example:
        >>> from irltt.sheets.sheet import read_examples
        >>> rows = [{"name": "Alva", "wood": "oak", "text": "Alva is an oak lamp."}, {"name": "Brio", "wood": "pine"}]
        >>> sorted({copy.references[0] for copy in swapped_copies(read_examples(rows), 20, HouseStyle())})
        ['Alva is a pine lamp.', 'Alva is an oak lamp.', 'Brio is a pine lamp.', 'Brio is an oak lamp.']
    """
    if not count:
        return []
    rng = random.Random(seed)
    values = map_reduce((slot for each in examples for slot in each.table), _kind, lambda slot: slot["value"])
    sources = [(each, _cleaned(each.table, text, style)) for each in examples for text in each.references]
    copies = []
    for number, (example, text) in enumerate(islice(cycle(source for source in sources if source[1]), count)):
        table, sentences = example.table, sentences_of(example.table, text)
        if len(sentences) > 1 and rng.random() < _SHORTENED:
            table, text = _without(rng.choice(sentences[1:]), table, text)
        table, text = _swapped(table, text, values, rng)
        copies.append(
            Example(f"{example.id} (copy {number})", table, [text], example.category, example.extra, is_derived=True)
        )
    return [copy for copy in copies if copy.table]


def _places(table: Table, text: str) -> list[Span]:
    return [span for mention in mentions(table, text) for span in mention.spans]


def _cleaned(table: Table, text: str, style: HouseStyle) -> str:
    known = [*_places(table, text), *style.spans(table, text)]
    kept = [
        (start, end) for start, end in sentences_of(table, text) if any(a < end - 1 and start < b for a, b in known)
    ]
    return " ".join(text[slice(*span)] for span in kept)


def _without(sentence: Span, table: Table, text: str) -> tuple[Table, str]:
    """Remove a sentence, and the facts that it alone states.

    A fact that the matcher finds nowhere stays. The text may put it in other words, and would then teach invention.
    """
    shorter = f"{text[: sentence[0]].rstrip()}{text[sentence[1] :]}"
    pairs = zip(mentions(table, text), mentions(table, shorter), strict=True)
    lost = [old.slot for old, new in pairs if old.spans and not new.spans and not old.is_subject]
    return [slot for slot in table if slot not in lost or not is_required(slot)], shorter


def _kind(slot: Slot) -> tuple[str, bool]:
    """The words around "3 out of 5" do not fit "high", even in the same column."""
    return slot["slot"], any(map(str.isdigit, slot["value"]))


def _swapped(
    table: Table, text: str, values: dict[tuple[str, bool], list[str]], rng: random.Random
) -> tuple[Table, str]:
    found = mentions(table, text)
    new = {each.value: rng.choice(values[_kind(each.slot)]) for each in found if _can_swap(each, found, table, text)}
    changes = [(span, new[each.value]) for each in found if each.value in new for span in each.spans]
    for (start, end), value in sorted(changes, reverse=True):
        value = value[:1].upper() + value[1:] if text[start].isupper() else value
        article = r"\1n " if value[:1].lower() in "aeiou" else r"\1 "
        text = re.sub(r"\b([Aa])n? $", article, text[:start]) + value + text[end:]
    return [slot | {"value": new.get(slot["value"], slot["value"])} for slot in table], text


def _can_swap(mention: Mention, found: list[Mention], table: Table, text: str) -> bool:
    slot, value = mention.slot, mention.value
    others = [span for each in found if each is not mention for span in each.spans]
    is_alone = sum(value in (each["value"], each.get("subject")) for each in table) == 1
    is_exact = all(text[slice(*span)] in (value, value[:1].upper() + value[1:]) for span in mention.spans)
    overlaps = any(start < to and since < end for start, end in mention.spans for since, to in others)
    is_plain = answer_of(slot) is None and "aliases" not in slot and not mention.is_subject
    return (
        bool(mention.spans)
        and is_alone
        and is_exact
        and is_plain
        and not overlaps
        and len(set(mention.spans)) == len(mention.spans)
    )
