"""A model that is trained on prompts keeps its own decoding settings."""

import pytest
import transformers as hf
from chatting import chat_model, chats, length
from helpers import train

OWN = {"do_sample": True, "temperature": 0.6, "top_p": 0.9, "repetition_penalty": 1.1, "max_new_tokens": 300}
GREEDY = {"do_sample": False, "temperature": None, "top_p": None}


@pytest.mark.parametrize(
    ("own", "asked", "saved"),
    [
        (OWN, {}, OWN | {"num_beams": None}),
        ({}, {}, {"max_new_tokens": 512, "num_beams": None}),
        (OWN, {"num_beams": 2}, OWN | GREEDY | {"num_beams": 2}),
        (OWN, {"generation_kwargs": {"do_sample": False}}, OWN | GREEDY),
        (OWN, {"generation_kwargs": {"max_new_tokens": 5, "num_beams": 3}}, {"max_new_tokens": 5, "num_beams": 3}),
    ],
)
def test_only_what_the_user_asks_for_changes(own, asked, saved, tmp_path):
    model = chat_model(tmp_path / "chat")
    hf.GenerationConfig(eos_token_id=1, **own).save_pretrained(model)
    settings = {"stage": "rl", "max_steps": 1, "max_completion_length": 5, "rewards": [length]}
    trainer = train(model, tmp_path / "run", data=chats(2), held_out=chats(2), **settings, **asked)
    config = hf.GenerationConfig.from_pretrained(tmp_path / "run")
    assert {name: getattr(config, name) for name in saved} == saved
    assert config.eos_token_id == [1, trainer.corpus.policy.end_id]

    first, second = (trainer.rollouts_for(trainer.held_out).decode([0, 1]) for _ in range(2))
    assert first == second
    assert max(len(each.ids) for each in first) == 5
