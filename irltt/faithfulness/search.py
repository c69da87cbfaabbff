"""Find phrases in a text. The text is indexed once, so that a search does not take longer in a longer text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from irltt.faithfulness.scripts import INSIDE_CLUSTER, UNSPACED, bare_forms, beyond_alphabets, pattern
from irltt.faithfulness.terms import Term, keys, readings, value_readings

Span = tuple[int, int]
Keys = tuple[str, ...]

_INSIDE_NUMBER = r"(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"  # as in 4.5 or 1,500
_WORD = re.compile(r"\w+")
_INSIDE_WORD = re.compile(rf"(?<=\w)(?=\w)|{_INSIDE_NUMBER}")
_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}]"
_WORD_IN_ANY_SCRIPT = f"{_SPACED_LETTER}+|{UNSPACED}"
_INSIDE_WORD_IN_ANY_SCRIPT = f"(?<={_SPACED_LETTER})(?={_SPACED_LETTER})|{_INSIDE_NUMBER}|{INSIDE_CLUSTER}"
_LONG = 2000  # characters; a shorter text is quicker to read through than to index
_LATIN = "[0-9A-Za-z_À-ɏ]"
# Grade A is not in "A lamp", nor the country US in "for us".
_CODES_THAT_ARE_WORDS = frozenset("A I AM AN AS AT BE BY DO HE IF IN IS IT ME MY OF ON OR SO TO UP US WE".split())


class VerbatimSearch:
    """Finds the places where a text spells a phrase exactly, on word boundaries."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._word, self._inside_word = _WORD, _INSIDE_WORD
        if beyond_alphabets(text):
            self._word, self._inside_word = pattern(_WORD_IN_ANY_SCRIPT), pattern(_INSIDE_WORD_IN_ANY_SCRIPT)

    def find(self, phrase: str) -> Iterator[Span]:
        start = self.text.find(phrase, self._earliest(phrase))
        while start >= 0:
            end = start + len(phrase)
            if is_whole := not (self._inside_word.match(self.text, start) or self._inside_word.match(self.text, end)):
                yield start, end
            start = self.text.find(phrase, max(start + 1, end * is_whole))

    def _earliest(self, phrase: str) -> int:
        """Return a place before which the phrase cannot start, because one of its words has not yet come."""
        if len(self.text) < _LONG:
            return 0
        starts = (self._firsts.get(word[0], len(self.text)) - word.start() for word in self._word.finditer(phrase))
        return max([0, *starts])

    @cached_property
    def _firsts(self) -> dict[str, int]:
        return {word[0]: word.start() for word in reversed(list(self._word.finditer(self.text)))}


class _Reading:
    """One reading of a text, with the places of each key. A word also stands under its forms without an affix."""

    def __init__(self, terms: tuple[Term, ...], any_script: bool) -> None:
        self.terms, self.keys = terms, keys(terms)
        self._has_affixes = any_script and any(map(bare_forms, self.keys))
        places: dict[str, list[int]] = {}
        for place, key in enumerate(self.keys):
            if key in places:
                places[key].append(place)
            else:
                places[key] = [place]
            if self._has_affixes:
                for bare in bare_forms(key):
                    places.setdefault(bare, []).append(place)
        self.places = places

    def find(self, wanted: Keys) -> list[Span]:
        """Look for the keys around each place of the rarest among them."""
        if not (firsts := self.places.get(wanted[0])):
            return []
        if len(firsts) == 1 and not self._has_affixes:  # the usual case
            start, end = firsts[0], firsts[0] + len(wanted)
            return [(self.terms[start].start, self.terms[end - 1].end)] if self.keys[start:end] == wanted else []
        if len(wanted) == 1:
            return [self.terms[place][2:] for place in firsts]
        places = [self.places.get(key, ()) for key in wanted]
        rarest = min(places, key=len)
        offset, spans, free = places.index(rarest), [], 0
        for place in rarest:
            start, end = place - offset, place - offset + len(wanted)
            if start >= free and end <= len(self.keys) and self._agree(self.keys[start:end], wanted):
                spans.append((self.terms[start].start, self.terms[end - 1].end))
                free = end
        return spans

    def _agree(self, have: Keys, wanted: Keys) -> bool:
        if have == wanted or not self._has_affixes:
            return have == wanted
        return all(key == own or key in bare_forms(own) for own, key in zip(have, wanted, strict=True))


class Search:
    """Finds the places where a text has a phrase, however it is spelt. Get one from `search_in`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._readings = [_Reading(terms, beyond_alphabets(text)) for terms in readings(text)]
        self._found: dict[str, list[Span]] = {}

    def find(self, phrase: str) -> list[Span]:
        """Return the places of `phrase`. The list is kept for the next call, so do not change it."""
        if (spans := self._found.get(phrase)) is None:
            spans = self._found[phrase] = self._find(phrase)
        return spans

    def find_key(self, key: str) -> list[Span]:
        return [span for reading in self._readings for span in reading.find((key,))]

    def find_any(self, wanted: frozenset[str]) -> list[Span]:
        """Return the places of the terms that have one of these keys, in order."""
        reading = self._readings[-1]
        found = wanted.intersection(reading.places)
        return sorted([reading.terms[place][2:] for key in found for place in reading.places[key]]) if found else []

    def candidates(self, phrases: list[str]) -> set[str]:
        """Narrow a long list of phrases down to those that the text may have."""
        if len(phrases) <= 20:
            return set(phrases)
        by_key = _by_rarest_key(frozenset(phrases))
        own = {"", *(key for reading in self._readings for key in reading.places)}
        return {phrase for key in own for phrase in by_key.get(key, ())}

    def _find(self, phrase: str) -> list[Span]:
        if phrase in _CODES_THAT_ARE_WORDS:
            written = r"(?<=[^.!?\s]\s)A" if phrase == "A" else r"\.?".join(phrase)
            return [match.span() for match in re.finditer(f"(?<!{_LATIN}){written}(?!{_LATIN})", self.text)]
        forms, is_number = _sought(phrase)
        spans: list[Span] = []
        for wanted in forms:
            for reading in self._readings:
                spans += reading.find(wanted)
        if spans or is_number or (len(self.text) < _LONG and phrase not in self.text):
            return spans
        # A value of symbols has no terms, and one that starts or ends with a number may have run into a date beside it.
        return [span for span in self._verbatim.find(phrase) if self._inside_numbers.isdisjoint(span)]

    @cached_property
    def _verbatim(self) -> VerbatimSearch:
        return VerbatimSearch(self.text)

    @cached_property
    def _inside_numbers(self) -> set[int]:
        """The places that cut a number in two, so that "5 kg" is not found in ".5 kg" or "-5 kg"."""
        numbers = (term for term in self._readings[-1].terms if term.kind == "number")
        return {place for term in numbers for place in range(term.start + 1, term.end)}


@lru_cache(maxsize=64)
def search_in(text: str) -> Search:
    return Search(text)


@lru_cache(maxsize=2**14)
def _sought(phrase: str) -> tuple[list[Keys], bool]:
    """Return the keys of each reading of `phrase`, without a leading "the", and whether it is only a number."""
    found = value_readings(phrase)
    distinct = dict.fromkeys(map(keys, found)) if len(found) > 1 else (keys(found[0]),)
    forms = [own[1:] if own[0] == "the" and len(own) > 2 else own for own in distinct if own]
    return forms, len(found[-1]) == 1 and found[-1][0].kind in ("number", "numeral")


@lru_cache(maxsize=64)
def _by_rarest_key(phrases: frozenset[str]) -> dict[str, list[str]]:
    """File each reading of a phrase under its key that the fewest others have, or under "" if it has none."""
    forms = [(phrase, form) for phrase in phrases for form in _sought(phrase)[0] or [("",)]]
    counts = Counter(key for _, form in forms for key in form)
    filed = defaultdict(list)
    for phrase, form in forms:
        filed[min(form, key=counts.__getitem__)].append(phrase)
    return filed
