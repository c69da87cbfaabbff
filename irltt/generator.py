"""`TableToText`: describe tables with a trained model."""

import logging
import os
from typing import Any

import torch

from irltt.errors import InputError
from irltt.policies.base import Policy
from irltt.policies.describing import describe_all
from irltt.policies.loading import load_policy
from irltt.pretrained import HUB_ARGUMENTS, find_file
from irltt.saved import WEIGHTS_FILE, SavedMix
from irltt.tables.matching import missing_values
from irltt.tables.readers import is_one_table, read_examples

logger = logging.getLogger(__name__)


class TableToText:
    """A generator that irltt trained. Make one with `from_pretrained`, and call it on a table or on many."""

    def __init__(self, policy: Policy, reward_weights: dict[str, float]) -> None:
        self._policy = policy
        self.model, self.tokenizer = policy.model, policy.tokenizer
        self.reward_weights = reward_weights  # those that trained it; empty after maximum likelihood alone

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], *, device: str | None = None, **kwargs: Any
    ) -> "TableToText":
        """Load from a folder or the Hub, onto `device` or a GPU if there is one. `kwargs` go to Transformers."""
        policy = load_policy(name, **kwargs)
        if policy.model.generation_config.max_new_tokens is None:
            logger.warning("%s was not trained by irltt, and may not know how to describe a table", name)
            policy.set_decoding(num_beams=3, max_new_tokens=128)
        policy.model.eval().to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        file = find_file(os.path.expanduser(name), WEIGHTS_FILE, **{k: kwargs[k] for k in HUB_ARGUMENTS if k in kwargs})
        return cls(policy, SavedMix.load(str(file)).weights if file else {})

    def __call__(self, tables: Any, *, batch_size: int = 16, progress: bool = True, **settings: Any) -> Any:
        """Give `{"text": ..., "missing": [...]}` for one table, and a list of those for anything else.

        Args:
            tables: A dict, a list of slots, or anything that `load_tables` takes.
            batch_size: How many tables are decoded together. It does not change the texts.
            progress: Show a progress bar when the work takes over a second.
            settings: Changes to the saved decoding settings, such as `num_beams` or `max_new_tokens`.
        """
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, got {batch_size}")
        if settings.get("num_return_sequences", 1) != 1:
            raise InputError("TableToText writes one text a table; leave out num_return_sequences")
        examples = read_examples(tables)
        generated = describe_all(self._policy, examples, batch_size, progress, **settings)
        results = []
        for example, ids in zip(examples, generated, strict=True):
            text = self._policy.decode(example.table, ids)
            results.append({"text": text, "missing": missing_values(example.table, text)})
        return results[0] if is_one_table(tables) else results
