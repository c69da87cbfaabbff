"""A model on the Hub is loaded at the revision that was asked for, by adapters, cards and rewards alike."""

import json
import re

import pytest
import torch
import transformers as hf
from helpers import make_trainer, python, tiny_model, tiny_policy, tiny_tokenizer
from stand_in_hub import StandInHub

from irltt.errors import InputError

USER = """
import json, re
from pathlib import Path
from helpers import train
from irltt import TableToText
from irltt.rewards.specs import options_of, resolve_rewards

def marks(model):
    return model.get_input_embeddings().weight[0, 0].item()

settings = {"max_steps": 1, "max_completion_length": 4, "save_strategy": "no"}
train("me/base", "mle", stage="mle", model_init_kwargs={"revision": "old"}, extra={"peft_config": {"r": 2}}, **settings)
seen = {"stage": marks(train("mle", "rl", stage="rl", **settings).model)}
seen["loaded"] = marks(TableToText.from_pretrained("rl").model)
exec(re.findall("```python(.*?)```", Path("rl/README.md").read_text(), re.DOTALL)[1], card := {})
seen["card"] = marks(card["model"])
for revision in None, "old":
    rewards = resolve_rewards(
        {
            "perplexity": {"model": "me/base", "revision": revision},
            "reconstruction": {"model": "me/reader", "revision": revision},
        }
    )
    seen[f"rewards at {revision}"] = [marks(reward.model) for reward in rewards.values()]
seen["saved"] = options_of(rewards)["perplexity"]["revision"]
print("\\n" + json.dumps(seen))
"""


class HubWithATag(StandInHub):
    """The revision `old` of a repository is served from a second one, whose name ends in "-old"."""

    def __init__(self):
        super().__init__()
        hub = self

        class Handler(self.RequestHandlerClass):
            def do_GET(self):
                found = re.fullmatch(r"((?:/api/models)?/(me/\w+))(/\w+/(\w+).*)", self.path)
                if found and found[4] in ("old", hub.sha(f"{found[2]}-old")):
                    self.path = f"{found[1]}-old{found[3]}"
                super().do_GET()

            do_HEAD = do_GET

        self.RequestHandlerClass = Handler

    def add(self, name, model, mark, folder):
        """`mark` is put into the first weight, to tell the revisions apart."""
        with torch.no_grad():
            model.get_input_embeddings().weight[0, 0] = mark
        model.save_pretrained(folder)
        tiny_tokenizer(causal=True).save_pretrained(folder)
        self.files[name], self.commits[name] = {path.name: path.read_bytes() for path in folder.iterdir()}, []


def test_adapters_cards_and_rewards_load_the_revision(tmp_path):
    reader = hf.DistilBertForQuestionAnswering(hf.DistilBertConfig(vocab_size=500, dim=8, n_heads=1, n_layers=1))
    with HubWithATag() as hub:
        for name, model in ("me/base", tiny_model("gpt2")), ("me/reader", reader):
            hub.add(f"{name}-old", model, 1, tmp_path / "files" / name)
            hub.add(name, model, 2, tmp_path / "files" / name)
        done = python("-c", USER, cwd=tmp_path, env=hub.environment(tmp_path / "home"))
        hub.shutdown()
    assert json.loads(done.stdout.splitlines()[-1]) == {
        **{"stage": 1, "loaded": 1, "card": 1},
        **{"rewards at None": [2, 2], "rewards at old": [1, 1], "saved": "old"},
    }


def test_the_revision_of_a_model_object_is_taken_as_stated_and_two_that_differ_are_refused(tmp_path):
    extra = {"peft_config": {"r": 2, "revision": "old"}}
    assert make_trainer(tiny_policy("gpt2"), tmp_path, extra=extra).model.active_peft_config.revision == "old"
    with pytest.raises(InputError, match="names the revision 'old', and the model was loaded at 'new'"):
        make_trainer(tiny_policy("gpt2"), tmp_path, extra=extra, model_init_kwargs={"revision": "new"})
