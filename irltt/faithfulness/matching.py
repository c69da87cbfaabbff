"""Find a table's values in a text. This one matcher serves the rewards, the metrics and the checks."""

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from irltt.faithfulness.headers import implied_key
from irltt.faithfulness.search import Search, Span, VerbatimSearch, search_in
from irltt.faithfulness.typed import answer_of, is_required
from irltt.faithfulness.typed.bounds import bounds_in
from irltt.faithfulness.typed.cells import Cell, cell_of, unit_in
from irltt.faithfulness.typed.comparison import compare
from irltt.faithfulness.typed.countries import country_names
from irltt.faithfulness.typed.hours import find_hours, hours_of
from irltt.faithfulness.typed.measures import measures_in
from irltt.faithfulness.typed.statements import Statement, is_literal, statements
from irltt.tables.example import Slot, Table, is_context

_NOTE_AT_THE_END = re.compile(r"(?<=[^\s_])[\s_]++\([^()]*+\)[^\w(]*+$|(?<=\S)（[^（）]*+）$")
# The date and the time of a timestamp are two items, since a text puts a word between them.
_BETWEEN_ITEMS = re.compile(r"[,;،؛][\s_]+(?:and\s|or\s)?|[、，；]|(?<=\d{4}-\d\d-\d\d)[ T](?=\d\d?:\d\d)")


@dataclass
class Mention:
    """A value of the table, whether a text is required to mention it, and where the text does."""

    value: str
    required: bool
    spans: list[Span]  # where the text has it
    slot: Slot  # the first that holds it
    is_subject: bool


def mentions(table: Table, text: str) -> list[Mention]:
    """Look for each of the table's distinct values and subjects in `text`.

    Case, accents, punctuation and the format of dates and numbers do not matter. A quantity may be in any unit that
    gives the same amount, and a yes or a no is said in its column's words.
    """
    return Pair(table, text).mentions()


class Pair:
    """A table and a text, with what the search for mentions and the search for claims both need to know of them."""

    def __init__(self, table: Table, text: str) -> None:
        self.table, self.text, self._search = table, text, search_in(text)
        self._cells, self._answers = list(map(cell_of, table)), list(map(answer_of, table))
        self.comparison = compare(table, self._cells, text)
        self.bounds = bounds_in(table, self._search)
        self._mentions: list[Mention] | None = None

    def mentions(self) -> list[Mention]:
        if self._mentions is None:
            self._mentions = self._find_mentions()
        return self._mentions

    def _find_mentions(self) -> list[Mention]:
        found: dict[object, Mention] = {}
        for slot, cell, answer in zip(self.table, self._cells, self._answers, strict=True):
            if subject := slot.get("subject"):
                if subject not in found:
                    found[subject] = Mention(subject, False, _find_value(subject, self._search), slot, True)
                found[subject].required |= not is_context(slot)
            if not (value := slot["value"]):
                continue
            # The "yes" of one slot is not that of another, nor is its 2.4 if it counts millions or kilograms.
            implied = implied_key(slot["slot"], value)
            scope = slot["slot"] if implied or answer is not None or "aliases" in slot else cell.lent_unit
            required = is_required(slot)
            if (key := (scope, value) if scope else value) in found:
                found[key].required |= required
            else:
                found[key] = Mention(value, required, self._spans(slot, cell, answer, implied), slot, False)
        return list(found.values())

    def _spans(self, slot: Slot, cell: Cell, answer: bool | None, implied: str | None) -> list[Span]:
        spans = _find_value(slot["value"], self._search) + (self._search.find_key(implied) if implied else [])
        if cell.measures and self.comparison:
            spans = self.comparison.spans(cell, spans)
        elif units := unit_in(slot):  # "€49" mentions the currency EUR
            spans += [(each.start, each.end) for each in measures_in(self.text) if each.units & units]
        elif names := country_names(slot):
            spans = [span for span in spans if self._is_the_code(slot["value"], span)]
            spans = _outermost(spans + [span for name in names for span in self._search.find(name)])
        if hours := hours_of(slot):
            spans = _outermost(spans + find_hours(hours, self.text))
        if self.bounds:
            spans = [span for span in spans if not self._is_only_a_bound(span)]
        if "aliases" in slot:
            return _with_aliases(spans, slot, self._search)
        if answer is not None:
            spans = [span for span in spans if is_literal(self.text, span)]
            spans += [each.span for each in statements(slot["slot"], self.text) if each.says == answer]
        return spans

    def _is_the_code(self, code: str, span: Span) -> bool:
        """Tell the country NO from the word "no"."""
        return self.text[slice(*span)].replace(".", "") in (code, code.upper())

    def _is_only_a_bound(self, span: Span) -> bool:
        return any(each.start <= span[0] and span[1] <= each.end and not each.states for each in self.bounds)

    def statements(self) -> list[tuple[Slot, Statement]]:
        """Return what the text says about each column of yes and no, unless the user's aliases say how to read it."""
        if not (answered := [slot for at, slot in enumerate(self.table) if self._answers[at] is not None]):
            return []
        slots = {(slot["slot"], slot["value"]): slot for slot in answered}.values()
        return [(slot, each) for slot in slots if "aliases" not in slot for each in statements(slot["slot"], self.text)]

    def contradictions(self, said: list[tuple[Slot, Statement]]) -> dict[Span, Slot]:
        """Find the phrases that give a slot another value than the table does, such as "family friendly" for "no".

        The phrases are the user's aliases, or else those of the `statements` that are `said`. One that is part of a
        mention of a true value does not count.
        """
        aliased = {span: slot for slot in self.table if slot.get("contrary") for span in _contrary(slot, self._search)}
        opposite = [(slot, each) for slot, each in said if each.sure and each.says != answer_of(slot)]
        if not (aliased or opposite):
            return {}
        own = [span for mention in self.mentions() for span in mention.spans]
        spans = [*aliased, *(each.words for _, each in opposite)]
        free = set(outside(spans, own + spans)) - set(own)
        found = {span: slot for span, slot in aliased.items() if span in free}
        return found | {each.span: slot for slot, each in opposite if each.words in free}


def _with_aliases(spans: list[Span], slot: Slot, search: Search) -> list[Span]:
    """Add the places of the slot's aliases, and drop any that is only a part of a phrase for another value."""
    aliased = [span for phrase in sorted(search.candidates(slot["aliases"])) for span in search.find(phrase)]
    return outside(spans + aliased, _contrary(slot, search))


def missing_values(table: Table, text: str) -> list[str]:
    return [mention.value for mention in mentions(table, text) if mention.required and not mention.spans]


def _contrary(slot: Slot, search: Search) -> list[Span]:
    """Find the slot's contrary phrases. With its aliases they make the same set in each row, which is indexed once."""
    aliases, contrary = slot.get("aliases", []), slot.get("contrary", [])
    return [span for phrase in search.candidates(aliases + contrary) - set(aliases) for span in search.find(phrase)]


def recall(table: Table, text: str) -> float:
    """Return the share of the required values that `text` mentions."""
    required = [bool(mention.spans) for mention in mentions(table, text) if mention.required]
    return sum(required) / len(required) if required else 1.0


def strict_recall(table: Table, text: str) -> float:
    """Return the paper's recall: the share of distinct values that `text` spells exactly, on word boundaries."""
    values, search = {_plain(slot["value"]) for slot in table if not is_context(slot)}, VerbatimSearch(_plain(text))
    return sum(any(search.find(value)) for value in values) / len(values) if values else 1.0


def reference_recall(table: Table, text: str) -> float:
    """Return the higher of the two recalls, for data statistics and the filter.

    The strict one can be higher, since it finds the value "15" even in "15 May".
    """
    return max(recall(table, text), strict_recall(table, text))


def find_value(value: str, text: str) -> list[Span]:
    """Return the places where `text` mentions `value`.

    A note in brackets at the value's end may be left out, and a list may be written item by item in any order.
    """
    return list(_find_value(value, search_in(text)))


def _find_value(value: str, search: Search) -> list[Span]:
    if spans := search.find(value):
        return spans
    bare, items = _parts(value)
    if spans := search.find(bare):
        return spans
    return [span for item in items for span in search.find(item)] if all(map(search.find, items)) else []


@lru_cache(maxsize=4096)
def _parts(value: str) -> tuple[str, list[str]]:
    """Return the value without its note, and its distinct items if it is a list."""
    bare = _NOTE_AT_THE_END.sub("", value)
    items = [item for item in _BETWEEN_ITEMS.split(bare) if item.strip()]
    return bare, list(dict.fromkeys(items)) if len(items) > 1 else []


def outside(spans: list[Span], others: list[Span]) -> list[Span]:
    """Return those of `spans` that do not lie inside a longer one of `others`."""
    # In this order, whatever holds a span comes before it.
    ordered = sorted((start, -end) for start, end in others)
    reach = [-1, *accumulate((-negated_end for _, negated_end in ordered), max)]
    return [(start, end) for start, end in spans if reach[bisect_left(ordered, (start, -end))] < end]


def _outermost(spans: list[Span]) -> list[Span]:
    return sorted(set(outside(spans, spans)))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
