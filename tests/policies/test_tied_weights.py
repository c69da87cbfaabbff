"""Flan-T5 has an output layer of its own, and Transformers' T5 expects one that is tied to the embeddings."""

import logging

import pytest
import torch
from helpers import tiny_policy
from transformers import T5ForConditionalGeneration

from irltt.policies.loading import load_policy


@pytest.mark.parametrize("has_its_own", [True, False])
def test_an_output_layer_loads_as_it_was_saved_and_without_a_warning(tmp_path, caplog, monkeypatch, has_its_own):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    policy = tiny_policy("t5", tie_word_embeddings=False)
    if has_its_own:
        policy.model.lm_head.weight = torch.nn.Parameter(torch.randn_like(policy.model.shared.weight))
    head = policy.model.lm_head.weight
    for folder in (tmp_path / "first", tmp_path / "saved again"):
        policy.model.save_pretrained(folder)
        policy.tokenizer.save_pretrained(folder)
        model = (policy := load_policy(folder)).model
        assert (type(model), model.config.architectures) == (T5ForConditionalGeneration, ["T5ForConditionalGeneration"])
        assert torch.equal(model.lm_head.weight, head)
        assert (model.lm_head.weight is model.shared.weight) != has_its_own
        assert model.encoder.embed_tokens.weight is model.decoder.embed_tokens.weight is model.shared.weight
    assert "tie" not in caplog.text
