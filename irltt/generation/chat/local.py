"""A chat model that runs on this machine."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch

from irltt.errors import InputError
from irltt.generation.chat.brief import Brief, sample_table
from irltt.generation.chat.replies import TEMPERATURE, Reply, Request
from irltt.packed.int8 import can_run_int8, to_int8
from irltt.policies.chat_decoding import ample_length
from irltt.policies.loading import load_policy
from irltt.policies.prompts.chat import special_tokens, without_thinking
from irltt.runtime.randomness import uniforms
from irltt.storage.resuming import Journal
from irltt.tables.example import Table
from irltt.tables.prompts import Conversation, as_table

MIN_P = 0.2
_CACHE = 2.25 * 2**30  # bytes, for the keys and values of a batch
_LARGE = 300_000_000  # parameters; a smaller model is fast enough in float32


class LocalChat:
    """Samples replies in batches, which read the examples that their prompts share only once.

    A large model runs in 8-bit integers on an x86 CPU, in a quarter of float32's memory. On an accelerator it keeps
    the precision that it was saved in.
    """

    together = 40  # a CPU takes hardly longer for this many than for one

    def __init__(
        self, name: str, device: torch.device, chat_template_kwargs: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self.journal = Journal()  # nothing is paid for
        self.policy = policy = load_policy(name, **{"dtype": "auto"} | kwargs)
        if policy.kind != "causal" or not policy.tokenizer.chat_template:
            raise InputError(f"{name}: has no chat template, so it cannot be the writer; name an instruction model")
        policy.chat_template_kwargs = without_thinking(policy.tokenizer) | (chat_template_kwargs or {})
        policy.instruct(None, None, is_new=True)
        model = policy.model.eval().requires_grad_(False).to(device)
        if model.device.type == "cpu" and "dtype" not in kwargs:
            if can_run_int8() and model.num_parameters() > _LARGE:
                # The sample is never the user's text, so that one row cannot sway another.
                sample = policy.encode([self._table(Brief().conversation(sample_table()))])
                to_int8(model, lambda: model(**sample, use_cache=False))
            model.float()

    def answer(self, requests: Sequence[Request], at_once: int) -> list[Reply]:
        policy, tables = self.policy, [self._table(each.conversation) for each in requests]
        room = ample_length(policy) if policy.thinks else max(each.room for each in requests)
        prompts = [policy.encode([table])["input_ids"][0].tolist() for table in tables]
        fitting = [at for at, ids in enumerate(prompts) if (own := policy.room(len(ids))) is None or own >= room]
        replies = [Reply("", failure="the row is too long for the writer")] * len(requests)
        shared = len(commonprefix(prompts))
        for batch in self._batches({at: len(prompts[at]) - shared + room // 2 for at in fitting}):
            numbers = uniforms(0, "replies", 0, [requests[at].seed for at in batch], 1, room)
            with torch.no_grad():
                samples = policy.sample([tables[at] for at in batch], numbers, TEMPERATURE, min_p=MIN_P)
            for at, each in zip(batch, samples, strict=True):
                replies[at] = Reply.of(policy.decode(tables[at], each.ids), policy.is_cut_off(each.ids))
        return replies

    def _batches(self, tokens: dict[int, int]) -> list[list[int]]:
        """Group requests of like length, by about how many `tokens` each puts in the cache, so that this fits."""
        config = self.policy.model.config.get_text_config()
        width = (
            config.hidden_size * getattr(config, "num_key_value_heads", 1) // getattr(config, "num_attention_heads", 1)
        )
        most = _CACHE // (2 * config.num_hidden_layers * width * self.policy.model.dtype.itemsize)
        batches: list[list[int]] = []
        for at in sorted(tokens, key=tokens.__getitem__, reverse=True):
            if not batches or tokens[batches[-1][0]] * (len(batches[-1]) + 1) > most:
                batches.append([])
            batches[-1].append(at)
        return batches

    def _table(self, conversation: Conversation) -> Table:
        """A cell that spells one of the model's special tokens stays text."""

        def harmless(text: str) -> str:
            for token in special_tokens(self.policy.tokenizer):
                text = text.replace(token, f"{token[0]} {token[1:]}")
            return text

        return as_table([message | {"content": harmless(message["content"])} for message in conversation])
