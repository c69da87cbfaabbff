"""How well the matcher tells faithful texts from damaged ones: `python benchmarks/faithfulness.py WEBNLG_DEV`."""

import json
import random
import sys
from pathlib import Path
from statistics import fmean

from irltt.faithfulness.claims import precision, unsupported_claims
from irltt.faithfulness.matching import mentions, missing_values, recall
from irltt.faithfulness.search import Span
from irltt.tables.example import Table
from irltt.tables.io.readers import read_examples


def measure(path: Path, seed: int = 0) -> dict[str, float]:
    """A text is flagged if it has anything unsupported. Swaps are made in the texts that are not."""
    rng, examples = random.Random(seed), read_examples(path)
    pairs = [(example.table, text) for example in examples for text in example.references]
    clean = [(table, text) for table, text in pairs if not unsupported_claims(table, text)]
    values = [slot["value"] for example in examples for slot in example.table]
    across, within = [], []
    for table, text in clean:
        spans = _value_spans(table, text)
        if spans:
            start, end = rng.choice(spans)
            own = {mention.value for mention in mentions(table, "")}
            foreign = next(value for value in iter(lambda: rng.choice(values), None) if value not in own)
            across.append(_noticed(table, text, text[:start] + foreign + text[end:]))
        if apart := [(first, second) for first in spans for second in spans if first[1] <= second[0]]:
            (a, b), (c, d) = rng.choice(apart)
            within.append(_noticed(table, text, text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]))
    return {
        "texts": len(pairs),
        "recall": fmean(recall(*pair) for pair in pairs),
        "precision": fmean(precision(*pair) for pair in pairs),
        "flagged": 1 - len(clean) / len(pairs),
        "flagged_after_swap_from_another_table": fmean(flagged for flagged, _ in across),
        "flagged_or_missing_after_swap_from_another_table": fmean(map(any, across)),
        "flagged_after_swap_within_the_table": fmean(flagged for flagged, _ in within),
        "flagged_or_missing_after_swap_within_the_table": fmean(map(any, within)),
    }


def _value_spans(table: Table, text: str) -> list[Span]:
    objects = {slot["value"] for slot in table}
    return [mention.spans[0] for mention in mentions(table, text) if mention.spans and mention.value in objects]


def _noticed(table: Table, text: str, damaged: str) -> tuple[bool, bool]:
    return bool(unsupported_claims(table, damaged)), len(missing_values(table, damaged)) > len(
        missing_values(table, text)
    )


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1])), indent=2))
