"""A reward model, which is a sequence classifier with one output, as a reward."""

import os
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel

from irltt.errors import InputError
from irltt.pretrained.loading import loading
from irltt.pretrained.scoring_model import ScoringModel


class RewardModel(ScoringModel):
    """Rewards a completion with the output of a model that reads it after its prompt, as in TRL.

    A conversation is written out by the reward model's own chat template.

    Args:
        model: A folder, a name on the Hub, or the model itself.
        tokenizer: The tokenizer, if it is not the one saved with the model.

    Example:
        >>> name = "cross-encoder/nli-deberta-v3-xsmall"
        >>> RewardModel(name)
        Traceback (most recent call last):
        irltt.errors.InputError: ... has 3 outputs, and a reward model has one
    """

    def __init__(self, model: PreTrainedModel, tokenizer: Any = None) -> None:
        is_name = isinstance(model, str | os.PathLike)
        name = os.path.expanduser(model) if is_name else model.config.name_or_path
        if not name and tokenizer is None:
            raise InputError("this model was not loaded by name, so pass its tokenizer in reward_processing_classes")
        with loading(name):
            if is_name:
                model = AutoModelForSequenceClassification.from_pretrained(
                    name, dtype="float32", trust_remote_code=False
                )
            self.tokenizer = tokenizer or AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if model.config.num_labels != 1:
            raise InputError(f"{name} has {model.config.num_labels} outputs, and a reward model has one")
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        model.config.get_text_config().pad_token_id = (
            self.tokenizer.pad_token_id
        )  # it reads the last token before these
        self.model, self.batch_size = model.eval(), None
        self.chat_template_kwargs: dict[str, Any] = {}

    @torch.inference_mode()
    def __call__(self, prompts: list[Any], completions: list[Any], **_: object) -> list[float]:
        texts = [self._as_text(prompt + completion) for prompt, completion in zip(prompts, completions, strict=True)]
        rows = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=False)["input_ids"]
        scores = []
        for batch in self.batches(rows, len):
            inputs = self.tokenizer.pad({"input_ids": list(batch)}, padding_side="right", return_tensors="pt")
            scores += self.model(**inputs.to(self.model.device)).logits[:, 0].tolist()
        return scores

    def _as_text(self, exchange: Any) -> str:
        if isinstance(exchange, str):
            return exchange
        if not self.tokenizer.chat_template:
            raise InputError("the data holds conversations, and this reward model's tokenizer has no chat template")
        return self.tokenizer.apply_chat_template(exchange, tokenize=False, **self.chat_template_kwargs)
