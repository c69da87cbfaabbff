"""Turn people's choices, labels and ratings into pairs of a better and a worse text, with the rewards' scores."""

import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import torch
from more_itertools import map_reduce, partition
from torch import Tensor

from irltt.irl.maths.preferences import Pairs
from irltt.tables.example import Example

MOST_TEXTS = 4000  # they settle a few weights, and a model may take a second to score each
_PARTNERS = 8  # in a large group, a text is compared with this many on either side


class Judged(NamedTuple):
    """A text that someone has judged."""

    example: Example
    text: str
    kind: str
    value: float
    table: int  # the same for equal tables
    place: int  # among the judged texts


def judged_texts(examples: Sequence[Example]) -> list[Judged]:
    """List the judged texts. Of too many, take those of a random part of the tables."""
    tables = map_reduce(
        (each for each in examples if each.feedback), lambda each: zlib.crc32(repr(each.table).encode())
    )
    texts: list[Judged] = []
    for number in sorted(tables):
        if len(texts) >= MOST_TEXTS:
            break
        own = tables[number]
        for example in random.Random(0).sample(own, MOST_TEXTS) if len(own) > MOST_TEXTS else own:
            for each in example.feedback:
                texts.append(Judged(example, each["text"], each["kind"], each["value"], number, len(texts)))
    return texts


def scored_pairs(texts: Sequence[Judged], score: Callable[[Sequence[Judged]], Tensor]) -> Pairs | None:
    """Give `None` if no text was judged better than another. `score` gives a row of scores for each text."""
    pairs = [pair for group in _groups(texts) for pair in _pairs(group)]
    if not pairs:
        return None
    places = torch.tensor([[better.place, worse.place] for better, worse, _ in pairs])
    counts = torch.tensor([count for *_, count in pairs], dtype=torch.float64)
    return Pairs(score(texts)[places], counts, torch.tensor([each.table for each in texts])[places])


def _groups(texts: Sequence[Judged]) -> Iterator[list[Judged]]:
    """Texts are compared within their table. Labels and ratings that do not differ there are compared across tables."""
    for kind, own in map_reduce(texts, lambda each: each.kind).items():
        key = (lambda each: id(each.example)) if kind == "choice" else (lambda each: each.table)
        alike, differing = partition(
            lambda group: len({each.value for each in group}) > 1, map_reduce(own, key).values()
        )
        yield from differing
        if kind != "choice":
            yield [each for group in alike for each in group]


def _pairs(group: list[Judged]) -> list[tuple[Judged, Judged, float]]:
    """Each pair counts by the gap in its values, and all together about as much as the texts' own judgements."""
    if (size := len(group)) <= 2 * _PARTNERS + 1:
        compared = list(combinations(group, 2))
    else:
        ring = random.Random(0).sample(group, size)
        compared = [(ring[n], ring[n - step]) for n in range(size) for step in range(1, _PARTNERS + 1)]
    pairs = [(one, other) if one.value > other.value else (other, one) for one, other in compared]
    gaps = [better.value - worse.value for better, worse in pairs]
    unit = (size - 1) / len(pairs) / fmean(filter(None, gaps)) if any(gaps) else 0
    return [(*pair, unit * gap) for pair, gap in zip(pairs, gaps, strict=True) if gap]
