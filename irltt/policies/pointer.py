"""The pointer-generator as a policy."""

import logging
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from irltt.errors import InputError, unknown
from irltt.models import PointerGenerator, PointerGeneratorConfig, PointerTokenizer
from irltt.packed.paths import pointer_path
from irltt.policies.seq2seq import Memory, Seq2SeqPolicy
from irltt.tables.example import Example, Table

logger = logging.getLogger(__name__)

_SETTINGS = ("min_count", "hidden_size", "row_embedding_size", "max_rows", "dropout", "coverage_coef")


class PointerPolicy(Seq2SeqPolicy):
    """The pointer-generator, which reads a table slot by slot and has no prompt."""

    kind = "pointer"
    learning_rates = {"mle": 1e-3, "rl": 3e-4}
    rows_per_pass = 48
    loop_length = 4
    unpredicted_id = PointerGeneratorConfig.unk_token_id

    @classmethod
    def untrained(cls, examples: Sequence[Example], **settings: Any) -> "PointerPolicy":
        """A new model, with a vocabulary drawn from `examples`."""
        for name in settings.keys() - _SETTINGS:
            raise unknown("pointer-generator setting", name, _SETTINGS)
        if settings.get("hidden_size", 0) % 2:
            raise InputError("the pointer-generator's hidden_size must be even")
        corpus = [(example.table, example.references) for example in examples]
        tokenizer = PointerTokenizer.from_corpus(corpus, settings.pop("min_count", 5))
        config = PointerGeneratorConfig(
            vocab_size=tokenizer.vocab_size, num_slot_types=len(tokenizer.slot_types) + 1, **settings
        )
        policy = cls(PointerGenerator(config), tokenizer)
        ids = [token for table, texts in corpus[:1000] for text in texts for token in policy.target(table, text)]
        if policy.target_size(ids) < 0.7 * len(ids):
            logger.warning(
                "%.0f%% of the references' words are too rare for the pointer-generator to learn; add examples, "
                "lower min_count in model_init_kwargs, or start from a pretrained model",
                100 - 100 * policy.target_size(ids) / len(ids),
            )
        return policy

    def set_input_format(self, linearization: int, prompt_format: Any = None) -> None:
        if prompt_format is not None:
            raise InputError("a prompt is for models that read text; the pointer-generator reads the slots")
        super().set_input_format(linearization)

    def encode(self, tables: Sequence[Table]) -> dict[str, Tensor]:
        return dict(self.tokenizer(list(tables), return_tensors="pt").to(self.model.device))

    def input_length(self, table: Table) -> int:
        return len(table)

    def can_spell(self, table: Table) -> bool:
        return True

    def target(self, table: Table, text: str) -> list[int]:
        return self.tokenizer.encode_target(text, table)

    def decode(self, table: Table, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, table=table)

    def fast_path(self) -> Any:
        return pointer_path(self.model)

    def _fast_inputs(self, tables: Sequence[Table]) -> Any:
        return self.encode(tables)

    def _logits(
        self, forward: nn.Module, memory: Memory, owners: Tensor, ids: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        output = forward(**self._arguments(memory, owners, ids), logits_mask=mask)
        return output.logits, output.coverage_penalty
