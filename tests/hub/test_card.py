import json
import re

import pytest
from helpers import KINDS, python, tiny_model, tiny_policy, train
from huggingface_hub import ModelCard
from transformers import AutoTokenizer

from irltt import TableToText
from irltt.policies.loading import policy_of

TABLE = {"Name_ID": "Ørjan  </s> 50%C3", "born: whenAnd_where": '1815 | "or"; so'}
WITHOUT_IRLTT = """
import contextlib, io, json, sys
sys.modules["irltt"] = None
texts = {}
for name, code in json.load(open("snippets.json")).items():
    with contextlib.redirect_stdout(io.StringIO()) as out:
        exec(code, {})
    texts[name] = out.getvalue()
print(json.dumps(texts))
"""


def snippets(folder):
    blocks = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    return [re.sub(r"""\{['"]name['"]: ['"]Alva.*?\}""", lambda _: repr(TABLE), block) for block in blocks]


def test_the_cards_code_gives_the_same_text_with_and_without_irltt(tmp_path, capsys):
    settings = {"stage": "mle", "max_steps": 2, "learning_rate": 1e-2, "max_completion_length": 8}
    settings["data"] = [{"name": "Alva", **TABLE, "text": "Alva was born in 1815."}] * 4
    settings["generation_kwargs"] = {"min_new_tokens": 6}
    for kind in KINDS:
        train(kind, tmp_path / kind, **settings)
    for kind in ("t5", "gpt2"):
        train(tmp_path / kind, tmp_path / f"{kind}_lora", extra={"peft_config": {"r": 2}}, **settings)
    policy = policy_of(tiny_model("t5", vocab_size=32128), AutoTokenizer.from_pretrained("google-t5/t5-small"))
    train(policy, tmp_path / "t5_tokenizer", **settings)

    expected, plain = {}, {}
    for folder in tmp_path.iterdir():
        with_irltt, plain[folder.name] = snippets(folder)
        exec(with_irltt, {})
        expected[folder.name] = capsys.readouterr().out
        assert expected[folder.name] == TableToText.from_pretrained(folder)(TABLE)["text"] + "\n" != "\n"
        assert list(folder.glob("*.safetensors"))
    (tmp_path / "snippets.json").write_text(json.dumps(plain))
    done = python("-c", WITHOUT_IRLTT, cwd=tmp_path, env={"HF_MODULES_CACHE": str(tmp_path / "modules")})
    assert json.loads(done.stdout) == expected


def test_the_base_model_and_the_users_statements_pass_from_stage_to_stage(tmp_path):
    stated = {"license": "mit", "dataset": "me/towns", "description": "<script>\n# [x](y)"}
    policy = tiny_policy("gpt2")
    policy.model.name_or_path = "distilbert/distilgpt2"
    train(policy, tmp_path / "mle", stage="mle", max_steps=1, model_card=stated)
    train(
        tmp_path / "mle",
        tmp_path / "irl",
        max_steps=1,
        max_completion_length=4,
        weight_learner="paper",
        rewards={"a|<b>": "recall"},
    )
    card = ModelCard.load(tmp_path / "irl/README.md")
    assert (card.data.base_model, card.data.license, card.data.datasets) == (
        "distilbert/distilgpt2",
        "mit",
        ["me/towns"],
    )
    assert r"\<script\> \# \[x\](y)" in card.text
    assert r"| a\|\<b\> | 1.000 |" in card.text


@pytest.mark.parametrize("extra", [{}, {"peft_config": {"r": 2}}])
def test_the_users_own_readme_is_kept(tmp_path, extra):
    (tmp_path / "README.md").write_text("Mine.")
    train("t5", tmp_path, stage="mle", max_steps=1, extra=extra)
    assert (tmp_path / "README.md").read_text() == "Mine."
