"""Find the description from which a sentence was copied."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from more_itertools import sliding_window

from irltt.faithfulness.judging.facts import name_slot
from irltt.faithfulness.sentences import sentences_of
from irltt.tables.example import Example, Table

_RUN, _SHORTEST = 6, 2  # words in common, in a row or as a whole sentence


class Sources:
    """The user's descriptions, by the runs of words in them."""

    def __init__(self, examples: Sequence[Example] = ()) -> None:
        self._examples, self._rows = examples, defaultdict[tuple[str, ...], set[int]](set)
        for row, example in enumerate(examples):
            for text in example.references:
                for run in (run for span in sentences_of(example.table, text) for run in _runs(text[slice(*span)])):
                    self._rows[run].add(row)

    def of(self, table: Table, sentence: str) -> str | None:
        """Name another row whose description has these words, unless this row's own has them too."""
        shared = Counter(row for run in _runs(sentence) for row in sorted(self._rows.get(run, ())))
        if not shared or any(self._examples[row].table == table for row in shared):
            return None
        source = self._examples[shared.most_common(1)[0][0]]
        return name["value"] if (name := name_slot(source.table)) else f"row {source.id}"


def _runs(sentence: str) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"\w+", sentence.lower())
    return sliding_window(words, max(_SHORTEST, min(_RUN, len(words))))
