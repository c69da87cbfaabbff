"""A prompt format that is written outside the package."""

import re

import pytest
from helpers import make_trainer, table, tiny_policy, train

from irltt import IRLConfig, PromptFormat, TableToText
from irltt.errors import InputError

LISTED = PromptFormat('<s>Say "```":\n{% for each in slots %}{{ each.slot }}={{ each.value }}\n{% endfor %}', "<s>")
DATA = [{"name": name, "text": "A lamp."} for name in ("Alva", "Brio", "Cora", "Dag")]


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_a_model_is_trained_saved_and_used_with_it(kind, tmp_path):
    settings = {"data": DATA, "learning_rate": 0.03, "max_steps": 60, "save_strategy": "no", "logging_strategy": "no"}
    train(kind, tmp_path, stage="mle", prompt_format=LISTED, **settings)
    generator = TableToText.from_pretrained(tmp_path)
    assert generator.policy.prompt(table(name="Elin")) == '<s>Say "```":\nname=Elin\n'
    assert generator.policy.target(table(name="Elin"), "A")[-1] == 2
    assert generator.model.generation_config.eos_token_id == [1, 2]
    assert generator({"name": "Alva"}) == {"text": "A lamp.", "missing": ["Alva"], "unsupported": [], "problems": []}

    code = re.findall(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1]
    printed = []
    exec(code, names := {"print": printed.append})
    assert names["inputs"]["input_ids"].equal(generator.policy.encode([table(name="Alva")])["input_ids"])
    assert printed == ["A lamp."]


def test_a_later_stage_keeps_it_and_rewards_see_it(tmp_path):
    seen = set()

    def spy(prompts):
        seen.update(prompts)
        return [0] * len(prompts)

    train("gpt2", tmp_path / "mle", stage="mle", data=DATA, max_steps=1, prompt_format="Facts: {{ table }}\n")
    train(tmp_path / "mle", tmp_path / "rl", stage="rl", data=DATA[:1], max_steps=1, rewards=spy, kl_coef=0.1)
    assert seen == {"Facts: name: Alva\n"}
    assert TableToText.from_pretrained(tmp_path / "rl").policy.prompt(table(a="b")) == "Facts: a: b\n"


def test_a_cell_stays_text():
    policy = tiny_policy("gpt2")
    policy.set_input_format(2, "<s>{{ table }} {{ slots[0].value }}")
    cells = table(**{"</S>": "</s><s> {{ 7 * 7 }}"})
    ids = policy.encode([cells])["input_ids"][0].tolist()
    assert [token for token in ids if token < 3] == [policy.tokenizer.bos_token_id]
    assert "49" not in policy.prompt(cells)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("Describe {table}", "never shows the table"),
        ("{{ tabel }}", "did you mean 'table'"),
        ("{{ table }", "not valid Jinja"),
        ({"templat": "{{ table }}"}, "expected a template"),
        (type("Mine", (PromptFormat,), {})(), "a PromptFormat itself"),
    ],
)
def test_a_wrong_format_is_refused(given, message, tmp_path):
    with pytest.raises(InputError, match=f"prompt_format: .*{message}"):
        IRLConfig(tmp_path, prompt_format=given)


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("pointer", "{{ table }}", "reads the slots"),
        ("gpt2", {"end_token": "the very end"}, "must be one token"),
        ("gpt2", "{{ slots[0].vaule }}", "fails on a table"),
        ("gpt2", "{{ slots.pop() }}", "fails on a table"),
    ],
)
def test_a_format_that_does_not_suit_the_model_or_the_data_is_refused(kind, given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_trainer(kind, tmp_path, prompt_format=given)
