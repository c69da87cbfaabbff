"""Write descriptions for many tables."""

import logging
from collections.abc import Sequence
from typing import Any

from tqdm.auto import tqdm

from irltt.errors import InputError
from irltt.policies.base import Policy
from irltt.tables.example import Example

logger = logging.getLogger(__name__)


def check_room(policy: Policy, example: Example, input_length: int, max_new_tokens: int) -> None:
    """Tables are never cut: what is cut could not be described."""
    room = policy.room(input_length)
    if room is not None and room < max_new_tokens:
        raise InputError(
            f"table {example.id!r} is too long for this model: it takes {input_length} tokens and its text up to "
            f"{max_new_tokens}, and the model has {policy.max_positions} positions; shorten the table, lower the "
            "length limit, or use a model with a longer context"
        )


def warn_of_unknown_characters(policy: Policy, examples: Sequence[Example]) -> None:
    if unspelt := [example.id for example in examples if not policy.can_spell(example.table)]:
        logger.warning(
            "the tokenizer lacks characters of %d table(s), such as %r, and will drop them", len(unspelt), unspelt[0]
        )


def by_length(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Batches of indices, the longest first, so that little is padded and a lack of memory shows at once."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


def describe_all(
    policy: Policy, examples: Sequence[Example], batch_size: int, progress: bool = False, **settings: Any
) -> list[list[int]]:
    """The token ids of a description for each example, in their order."""
    lengths = [policy.input_length(example.table) for example in examples]
    limit = settings.get("max_new_tokens") or policy.model.generation_config.max_new_tokens
    for example, length in zip(examples, lengths, strict=True):
        check_room(policy, example, length, limit)
    warn_of_unknown_characters(policy, examples)
    results: list[list[int]] = [[] for _ in examples]
    with tqdm(total=len(examples), desc="Describing", unit="table", disable=not progress, leave=False, delay=1) as bar:
        for batch in by_length(lengths, batch_size):
            generated = policy.generate([examples[index].table for index in batch], **settings)
            for index, ids in zip(batch, generated, strict=True):
                results[index] = ids
            bar.update(len(batch))
    return results
