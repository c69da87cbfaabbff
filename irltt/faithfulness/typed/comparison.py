"""Compare the quantities and amounts of money in a text with those in its table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product, starmap

from irltt.faithfulness.search import Span
from irltt.faithfulness.terms import Term, readings, value_readings
from irltt.faithfulness.typed.cells import Cell, cell_of, may_have_unit
from irltt.faithfulness.typed.measures import Measure, is_hedged, measures_in
from irltt.faithfulness.typed.units import MONEY, Units, convert, is_money, units_of
from irltt.tables.example import Slot, Table

Amount = tuple[float, Units]

# How far rounding may move a converted number, without and with a word such as "about".
_ROUNDING, _HEDGED_ROUNDING = 0.05, 0.1


class Comparison:
    """Knows which of a text's measures agree with which of a table's. Get one from `compare`."""

    def __init__(self, own: frozenset[Amount], values: tuple[str, ...], text: str) -> None:
        self.text, self.measures, self._values = text, measures_in(text), values
        self._by_number: dict[float, list[Measure]] = defaultdict(list)
        for measure in self.measures:
            self._by_number[measure.number].append(measure)
        self._agreeing = {
            (number, units): [each for each in self._by_number.get(number, ()) if each.units & units]
            for number, units in own
        }
        self.supported = {measure for found in self._agreeing.values() for measure in found}
        if len(self.supported) < len(self.measures):
            self._add_conversions([measure for measure in self.measures if measure not in self.supported])

    def _add_conversions(self, rest: list[Measure]) -> None:
        said: dict[Units, dict[float, list[Measure]]] = defaultdict(lambda: defaultdict(list))
        for measure in rest:
            said[measure.units][measure.number].append(measure)
        # This spares most data the start of pint. Only a temperature can be the same number in two units.
        copied = self._copied()
        others = [units for units in said if said[units].keys() - copied or units_of("°") & units]
        for ((number, units), agreeing), other in product(self._agreeing.items(), others):
            for rounded, error in () if units & other else _conversions(number, units, other):
                for measure in said[other].get(rounded, ()):
                    if error <= (_HEDGED_ROUNDING if is_hedged(self.text, measure) else _ROUNDING):
                        agreeing.append(measure)
                        self.supported.add(measure)

    def _copied(self) -> set[float]:
        """Return the table's numbers that the text has just once, and which are therefore no conversion of another."""
        said = Counter(numbers_among(readings(self.text)[0]))
        held = (number for value in self._values for number in numbers_among(value_readings(value)[0]))
        return {number for number in held if said[number] == 1}

    def spans(self, cell: Cell, literal: list[Span]) -> list[Span]:
        """Return the mentions of a cell, given the places where the text has it with its units disregarded."""
        right: set[Measure] = set()
        is_whole = cell.is_whole
        for own in cell.measures:
            right.update(agreeing := self._agreeing[own.number, own.units])
            is_whole = is_whole and bool(agreeing)
        whole = {(measure.start, measure.end) for measure in right} if is_whole else set()
        if whole.issuperset(literal):
            return sorted(whole)
        same = [other for own in cell.measures if own.sure for other in self._by_number.get(own.number, ())]
        taken = {measure.place for measure in same if measure.sure and measure not in right}
        taken.update(*starmap(range, whole))
        return sorted(whole.union([span for span in literal if taken.isdisjoint(range(*span))]))


def _conversions(number: float, units: Units, others: Units) -> Iterator[tuple[float, float]]:
    """Yield each rounding of the number in the other units, with its relative error. Money is not rounded."""
    for unit, other in product(units, others):
        if (exact := convert(number, unit, other)) is None:
            continue
        yield round(exact, 9), 0
        if exact and unit.dimension != MONEY:
            # A half may be rounded either way.
            near = {float(f"{exact * nudge:.{digits}g}") for digits in range(1, 9) for nudge in (1 - 1e-9, 1 + 1e-9)}
            yield from ((rounded, abs(rounded / exact - 1)) for rounded in near)


_comparison = lru_cache(maxsize=64)(Comparison)


def compare(table: Table, cells: Iterable[Cell], text: str) -> Comparison | None:
    """Compare a text with the cells of a table. If they have no measures, the text's are not even read."""
    own = frozenset([(measure.number, measure.units) for cell in cells for measure in cell.measures])
    return _comparison(own, tuple([slot["value"] for slot in table]), text) if own else None


def in_wrong_units(table: Table, measures: list[Measure]) -> list[Measure]:
    """Pick the unsupported measures whose number the table has, but only ever with a unit, which must be another."""
    own = {measure.number for slot in table for measure in cell_of(slot).measures if measure.sure}
    if found := [measure for measure in measures if measure.sure and measure.number in own]:
        own -= {number for slot in table for number in bare_numbers(slot)}
    return [measure for measure in found if measure.number in own]


def with_likely_units(table: Table, text: str) -> list[Span]:
    """Return the measures that give a bare number of the table a unit that it may well have, as "1009 hPa" does."""
    if not (measures := [each for each in measures_in(text) if not is_money(each.units)]):
        return []
    bare = [(slot, set(numbers_among(value_readings(slot["value"])[0]))) for slot in table if _is_bare(slot)]
    return [
        (each.start, each.end)
        for each in measures
        if any(each.number in numbers and may_have_unit(slot, each.units) for slot, numbers in bare)
    ]


def _is_bare(slot: Slot) -> bool:
    return len(value_readings(slot["value"])[0]) == 1 and not cell_of(slot).measures


def bare_numbers(slot: Slot) -> Iterator[float]:
    """Yield the slot's numbers whose unit is unknown, and so may be any."""
    with_unit = {measure.place for measure in cell_of(slot).measures if measure.sure}
    terms = [term for term in value_readings(slot["value"])[0] if term.start not in with_unit]
    for other in (slot["slot"], slot.get("subject", ""), *slot.get("aliases", ())):
        terms += value_readings(other)[0]
    return numbers_among(terms)


def numbers_among(terms: Iterable[Term]) -> Iterator[float]:
    return (float(term.key) for term in terms if term.key.removeprefix("-").replace(".", "", 1).isdecimal())


def contradicted_slots(table: Table, unmentioned: Table, measures: list[Measure]) -> dict[Measure, Slot]:
    """Tell which slot each unsupported measure gets wrong, where that is clear.

    That is the one with the same number and dimension, or else the only unmentioned one of that dimension, or else
    one with the same number.
    """
    by_number: dict[tuple[float, str | None], Slot] = {}
    for slot in (*unmentioned, *table):
        for own in cell_of(slot).measures:
            for dimension in (None, *_dimensions([own])):
                by_number.setdefault((own.number, dimension), slot)
    by_dimension = defaultdict(list)
    for slot in unmentioned:
        for dimension in _dimensions(cell_of(slot).measures):
            by_dimension[dimension].append(slot)
    found = {}
    for measure in measures:
        dimensions = _dimensions([measure])
        same = (by_number.get((measure.number, dimension)) for dimension in dimensions)
        alike = [slot for dimension in dimensions for slot in by_dimension[dimension][:2]]
        choices = (*same, alike[0] if len(alike) == 1 else None, by_number.get((measure.number, None)))
        if measure.sure and (choice := next(filter(None, choices), None)):
            found[measure] = choice
    return found


def _dimensions(measures: Iterable[Measure]) -> list[str]:
    return sorted({unit.dimension for measure in measures for unit in measure.units})
