"""Apply the paper's filter, which keeps tables with enough slot types and references that match their table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from irltt.errors import reading
from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import reference_recall
from irltt.tables.example import Example, Table

NER_MODEL = "dslim/bert-base-NER"


def entity_precision(table: Table, entities: Sequence[str]) -> float:
    """Count an entity that contains a value or is contained in one. On WikiPerson this gives the paper's 0.82."""
    values = {value for slot in table for value in (slot["value"], slot.get("subject")) if value}
    others = set(entities) - values
    inside = _pieces(values, {len(entity) for entity in others}, others)
    lengths = {len(value) for value in values}
    found = [entity in values or entity in inside or bool(_pieces([entity], lengths, values)) for entity in entities]
    return sum(found) / len(found) if found else 1.0


def _pieces(texts: Iterable[str], lengths: set[int], wanted: set[str]) -> set[str]:
    """Return those of `wanted`, whose lengths are `lengths`, that are part of a text. No pair of them is compared."""
    pieces = (text[at : at + length] for text in texts for length in lengths for at in range(len(text) - length + 1))
    return wanted.intersection(pieces)


def precisions(examples: Sequence[Example], ner_model: str | None) -> list[list[float]]:
    """Score each reference. Its entities come from the file, or else from the NER model, or else from the matcher."""
    lacking = [text for example in examples if not _listed(example) for text in example.references]
    recognised = _recognise(lacking, ner_model) if ner_model and lacking else {}

    def score(example: Example, text: str) -> float:
        entities = example.extra["entities"] if _listed(example) else recognised.get(text)
        return precision(example.table, text) if entities is None else entity_precision(example.table, entities)

    return [[score(example, text) for text in example.references] for example in examples]


def _listed(example: Example) -> bool:
    entities = example.extra.get("entities")
    return isinstance(entities, list) and all(isinstance(entity, str) for entity in entities)


def _recognise(texts: Sequence[str], model: str) -> dict[str, list[str]]:
    from tqdm import tqdm
    from transformers import pipeline  # only NER brings in torch

    with reading(model, "a model for named entities"):
        tagger = pipeline("ner", model, aggregation_strategy="first", stride=64, trust_remote_code=False)
    distinct = sorted(set(texts), key=len)
    tagged = tqdm(tagger((text for text in distinct), batch_size=8), "Finding entities", len(distinct), delay=2)
    return {
        text: [text[entity["start"] : entity["end"]] for entity in entities] + re.findall(r"\b\d{4}\b", text)
        for text, entities in zip(distinct, tagged, strict=True)
    }


@dataclass
class Thresholds:
    """The limits that a table and its references must reach to pass the filter. The defaults are the paper's."""

    min_slot_types: int = 7
    min_recall: float = 1.0
    min_precision: float = 0.7  # a reference must be above this; 0 lets all through


def filter_examples(
    examples: Sequence[Example], limits: Thresholds, ner_model: str | None
) -> tuple[list[Example], dict[str, dict[str, int]]]:
    """Return the kept examples, and how many tables and references each test dropped. The slow test comes last."""
    wide = [example for example in examples if len({slot["slot"] for slot in example.table}) >= limits.min_slot_types]
    recalls = [[reference_recall(example.table, text) for text in example.references] for example in wide]
    complete = _keep(wide, [[recall >= limits.min_recall for recall in row] for row in recalls])
    precise = complete
    if limits.min_precision:
        scores = precisions(complete, ner_model)
        precise = _keep(complete, [[score > limits.min_precision or score == 1 for score in row] for row in scores])
    counts = [count_examples(kept) for kept in (examples, wide, complete, precise)]
    steps = zip(("slot_types", "recall", "precision"), counts, counts[1:], strict=False)
    return precise, {name: {unit: before[unit] - after[unit] for unit in before} for name, before, after in steps}


def count_examples(examples: Sequence[Example]) -> dict[str, int]:
    """Count the tables and the references."""
    return {"tables": len(examples), "references": sum(len(example.references) for example in examples)}


def _keep(examples: Sequence[Example], passed: list[list[bool]]) -> list[Example]:
    """Keep the references that passed. Drop a table that lost all of them, but keep one that never had any."""
    return [
        replace(example, references=[text for text, good in zip(example.references, row, strict=True) if good])
        for example, row in zip(examples, passed, strict=True)
        if any(row) or not row
    ]
