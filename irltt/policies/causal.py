"""Decoder-only models, such as GPT-2 and SmolLM2."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from irltt.packed.paths import causal_path
from irltt.policies.balancing import without_router_logits
from irltt.policies.base import Policy, logits_only_at
from irltt.policies.causal_decoders import CausalDecoder, RereadingDecoder, has_a_cache
from irltt.policies.prompts.chat import special_tokens
from irltt.policies.prompts.format import CUED, PromptFormat
from irltt.policies.prompts.replies import Replies, answer_of, parsed
from irltt.policies.sampling import Decoder
from irltt.policies.spelling import without_a_broken_end
from irltt.tables.example import Table
from irltt.tables.prompts import Prompt, prompt_of


class CausalPolicy(Policy):
    """A decoder-only model, which continues the prompt with the text. Any reasoning before that is no part of it."""

    kind = "causal"
    prompt_format = PromptFormat(CUED)
    learning_rates = {"mle": 1e-4, "rl": 1e-5}

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        tokenizer.padding_side = "left"
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        self._replies: dict[str, Replies] = {}  # by the chat template's options

    @property
    def replies(self) -> Replies:
        if (key := repr(self.chat_template_kwargs)) not in self._replies:
            self._replies[key] = Replies(self.tokenizer, self.chat_template_kwargs)
        return self._replies[key]

    @property
    def thinks(self) -> bool:
        return (self.prompt_format.chat or self.chat_template_kwargs is not None) and self.replies.thinks

    def room(self, input_length: int) -> int | None:
        return None if self.max_positions is None else max(0, self.max_positions - input_length)

    def target(self, table: Table, text: str) -> list[int]:
        lead, answer = self.replies.written(self.prompt(table), text, self._is_chat(table))
        if prompt_of(table):
            return [*self._ids(lead + answer, split_special_tokens=False), self.end_id]
        if not lead:
            return [*self._ids(self.prompt_format.gap + answer), self.end_id]
        if any(token in answer for token in special_tokens(self.tokenizer)):  # there it is text, and in the lead a tag
            return [*self._ids(lead, split_special_tokens=False), *self._ids(answer), self.end_id]
        return [*self._ids(lead + answer, split_special_tokens=False), self.end_id]

    def without_reasoning(self, table: Table, text: str) -> str:
        answer = self.replies.answer_in("", text, self._values(table))
        return text if answer is None else answer

    def decode(self, table: Table, ids: Sequence[int]) -> str:
        if (answer := answer_of(self._parsed(table, ids))) is not None:
            answer = self.replies.without_special_tokens(answer)
        else:
            own = list(ids if not ids or self.is_cut_off(ids) else ids[:-1])
            reply = self.tokenizer.decode(own, clean_up_tokenization_spaces=False)
            answer = self.replies.answer_in(self.prompt(table), reply, self._values(table))
        if answer is None:
            return super().decode(table, ids)
        return without_a_broken_end(answer).strip() if ids and self.is_cut_off(ids) else answer.strip()

    def completion(self, table: Table, ids: Sequence[int]) -> Prompt:
        return [message] if (message := self._parsed(table, ids)) else super().completion(table, ids)

    def _parsed(self, table: Table, ids: Sequence[int]) -> dict[str, Any] | None:
        if not ids or not getattr(self.tokenizer, "response_template", None) or not self._is_chat(table):
            return None
        return parsed(self.tokenizer, self._tokenize([table])["input_ids"][0], ids)

    def _is_chat(self, table: Table) -> bool:
        return not isinstance(own, str) if (own := prompt_of(table)) else self.prompt_format.chat

    def _values(self, table: Table) -> list[str]:
        return [] if prompt_of(table) else [slot["value"] for slot in table]

    def _ids(self, text: str, **settings: Any) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **settings)["input_ids"]

    def fast_path(self) -> Any:
        return causal_path(self.model)

    def _searches_by_itself(self) -> bool:
        return super()._searches_by_itself() or not has_a_cache(self.model)

    def _generate(self, inputs: dict[str, Tensor], settings: dict[str, Any]) -> list[list[int]]:
        if (self.fast and self.fast_path()) or has_a_cache(self.model):
            return super()._generate(inputs, without_router_logits(self.model) | settings)
        # Transformers would not reorder such a model's state among the beams, and it would read the padding.
        rows, written = self._read(inputs), []
        for ids in rows:
            alone = {"input_ids": ids[None], "attention_mask": torch.ones_like(ids[None])}
            written += super()._generate(alone, settings | {"use_cache": False})
        return written

    def _decoder(self, inputs: dict[str, Tensor]) -> Decoder:
        return CausalDecoder(self.model, inputs) if has_a_cache(self.model) else RereadingDecoder(self.model, inputs)

    def _prefixes(self, inputs: dict[str, Tensor]) -> Tensor:
        return inputs["input_ids"]

    def _read(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        return [ids[mask == 1] for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True)]

    def _logits(
        self, forward: nn.Module, memory: list[Tensor], owners: Tensor, ids: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        # Each row is prompt, text, padding. No token attends to what follows it, so no attention mask is needed.
        # The balancing loss does need one, to count every token of the texts and none of the padding.
        prompts, end = [memory[owner] for owner in owners.tolist()], None if self.balancing else -1
        rows = [torch.cat([prompt, text[kept][:end]]) for prompt, text, kept in zip(prompts, ids, mask, strict=True)]
        joined = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        first = torch.tensor([len(prompt) - 1 for prompt in prompts], device=ids.device)[:, None]
        place, lengths = torch.arange(joined.shape[1], device=ids.device) - first, mask.sum(1, keepdim=True)
        read = (place <= lengths).long() if self.balancing else torch.ones_like(joined)
        with logits_only_at(self.model, (place >= 0) & (place < lengths)):
            return forward(input_ids=joined, attention_mask=read, use_cache=False).logits[0], None
