"""Encoder-decoder models, such as T5 and BART."""

import logging
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from irltt.packed.paths import t5_path
from irltt.policies.base import Policy, logits_only_at
from irltt.policies.languages import forced_language, has_languages, language_settings
from irltt.tables.example import Table

logger = logging.getLogger(__name__)

Memory = dict[str, Any]  # what the decoder needs of the tables, as arguments of the model


def select_tables(memory: Memory, rows: Tensor) -> Memory:
    encoded = memory["encoder_outputs"]
    return {
        "encoder_outputs": type(encoded)(**{name: part.index_select(0, rows) for name, part in encoded.items()}),
        "attention_mask": memory["attention_mask"][rows],
    }


class Seq2SeqDecoder:
    """A `Decoder` that runs an encoder-decoder model's own forward pass, with its own cache."""

    def __init__(self, model: PreTrainedModel, memory: Memory, start_id: int) -> None:
        self.model, self.memory = model, memory
        self.start = torch.full_like(memory["attention_mask"][:, 0], start_id)
        self.cache: Any = None

    def step(self, tokens: Tensor | None) -> Tensor:
        tokens = self.start if tokens is None else tokens
        output = self.model(**self.memory, decoder_input_ids=tokens[:, None], cache=self.cache, use_cache=True)
        self.cache = output.cache
        return output.logits[:, -1]

    def select(self, rows: Tensor) -> None:
        self.memory = select_tables(self.memory, rows)
        self.cache.reorder_cache(rows)


class Seq2SeqPolicy(Policy):
    """An encoder-decoder model, whose encoder reads the prompt and whose decoder writes the text."""

    kind = "seq2seq"
    learning_rates = {"mle": 3e-4, "rl": 5e-5}

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        if has_languages(tokenizer) and not tokenizer.tgt_lang:  # it would take `src_lang`, whatever the model forces
            tokenizer.tgt_lang = forced_language(tokenizer, model.generation_config.to_dict()) or tokenizer.src_lang
        language_settings(tokenizer)  # refuses an unknown language

    def set_decoding(self, **settings: Any) -> None:
        earlier = forced_language(self.tokenizer, self.model.generation_config.to_dict())
        super().set_decoding(**settings | language_settings(self.tokenizer))
        if earlier not in (None, language := forced_language(self.tokenizer, self.model.generation_config.to_dict())):
            logger.warning("the model was set to write %s, and will write %s, which is tgt_lang", earlier, language)

    @property
    def forced_id(self) -> int | None:
        return language_settings(self.tokenizer).get("forced_bos_token_id")

    def room(self, input_length: int) -> int | None:
        limit = self.max_positions
        return 0 if limit is not None and input_length > limit else limit

    def target(self, table: Table, text: str) -> list[int]:
        ids = self.tokenizer(text_target=text, verbose=False)["input_ids"]
        if has_languages(self.tokenizer) and ids[-2:-1] == [self.tokenizer.eos_token_id] != ids[-1:]:
            ids.pop()  # mBART's language, which is the decoder's start token
        return [*(ids[:-1] if ids[-1:] == [self.tokenizer.eos_token_id] else ids), self.end_id]

    @property
    def start_id(self) -> int:
        config = self.model.generation_config
        return config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id

    def fast_path(self) -> Any:
        return t5_path(self.model, self.start_id)

    def _decoder(self, inputs: dict[str, Tensor]) -> Seq2SeqDecoder:
        return Seq2SeqDecoder(self.model, self._read(inputs), self.start_id)

    def _prefixes(self, inputs: dict[str, Tensor]) -> Tensor:
        return torch.full_like(inputs["input_ids"][:, :1], self.start_id)

    def _read(self, inputs: dict[str, Tensor]) -> Memory:
        return {"encoder_outputs": self.model.get_encoder()(**inputs), "attention_mask": inputs["attention_mask"]}

    def _arguments(self, memory: Memory, owners: Tensor, ids: Tensor) -> dict[str, Any]:
        shifted = nn.functional.pad(ids, (1, -1), value=self.start_id)
        return {**select_tables(memory, owners), "decoder_input_ids": shifted, "use_cache": False}

    def _logits(
        self, forward: nn.Module, memory: Memory, owners: Tensor, ids: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        with logits_only_at(self.model, mask):
            return forward(**self._arguments(memory, owners, ids)).logits[0], None
