"""Get tables ready to be described: check them against the model, and batch them."""

import logging
from collections.abc import Sequence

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
