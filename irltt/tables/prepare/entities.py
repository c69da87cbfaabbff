"""Compute the paper's precision, which is the share of a description's entities that are in its table."""

import re
from collections.abc import Iterable, Sequence

from irltt.errors import reading
from irltt.faithfulness.claims import precision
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
