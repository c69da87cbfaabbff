"""Instructions, examples and chat templates around a table, and stand-ins for letters."""

import json
import re

import pytest
import transformers as hf
from chatting import chat_model
from helpers import make_trainer, table, tiny_policy, train

from irltt import TableToText
from irltt.errors import InputError
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.prompts.stand_ins import StandIns
from irltt.policies.spelling import has_letter, with_exact_spelling
from irltt.sheets.sheet import read_examples

ROWS = [
    {"name": "Alva", "wood": "oak", "text": "Oak."},
    {"name": "Brio", "wood": "elm", "text": "Elm <end>."},
    {"name": "Cora", "wood": "oak", "text": "Oak too."},
    {"name": "Dag", "wood": "elm"},
]
DAG = table(name="Dag", wood="elm")
ASKED = {"stage": "mle", "data": ROWS, "instruction": "Be brief.", "num_prompt_examples": 1, "max_steps": 1}


def test_a_table_gets_the_rows_most_like_it_in_the_users_order_and_never_itself():
    examples = PromptExamples.of(read_examples(ROWS + ROWS))

    def chosen(cells, count):
        return [own[0]["value"] for own, _ in examples.choose(cells, count)]

    assert (chosen(DAG, 1), chosen(DAG, 2), chosen(DAG, 0)) == (["Brio"], ["Alva", "Brio"], [])
    assert chosen(table(name="Alva", wood="oak"), 1) == ["Cora"]
    assert chosen(table(Name="Alva"), 9) == ["Brio", "Cora"]  # a part of a row is that row


@pytest.mark.parametrize("kind", ["t5", "gpt2", "chat"])
def test_the_prompt_is_saved_and_the_card_rebuilds_it(kind, tmp_path):
    model = chat_model(tmp_path / "chat") if kind == "chat" else kind
    trainer = train(model, tmp_path / "mle", **ASKED)
    policy = TableToText.from_pretrained(tmp_path / "mle").policy
    expected = "Be brief.\n\nname: Brio | wood: elm\ndescription: Elm <end>.\n\nname: Dag | wood: elm\ndescription:"
    if kind == "chat":
        turns = "user\nBe brief.\n\nname: Brio | wood: elm", "assistant\nElm < end>.", "user\nname: Dag | wood: elm"
        expected = "".join(f"<s>{turn}<end>\n" for turn in turns) + "<s>assistant\n"
        assert policy.tokenizer.decode(policy.target(DAG, "Hi")) == "Hi<end>"
    assert policy.prompt(DAG) == trainer.corpus.policy.prompt(DAG) == expected

    card = (tmp_path / "mle/README.md").read_text()
    assert "Brio" not in card
    code = re.findall(r"```python\n(.*?)```", card, re.DOTALL)[1]
    shown = ("name: Alva | wood: oak" + "\ndescription:" * (kind != "chat"), "Oak.")
    code = code.replace("examples = []", f"examples = [{shown!r}]")
    exec(code, names := {"print": len})
    assert names["inputs"]["input_ids"].equal(policy.encode([table(name="Alva", wood="12")])["input_ids"])

    later = make_trainer(tmp_path / "mle", tmp_path / "rl", stage="rl", data=ROWS[3:], instruction="Be kind.")
    assert later.corpus.policy.prompt(DAG) == expected.replace("brief", "kind")


def test_without_an_instruction_a_chat_model_trains_on_the_plain_prompt(tmp_path):
    trainer = make_trainer(chat_model(tmp_path / "chat"), tmp_path, stage="mle", data=ROWS)
    assert trainer.corpus.policy.prompt(DAG) == "name: Dag | wood: elm\ndescription:"


def test_an_untrained_chat_model_gets_its_template_and_the_files_rows(cli, tmp_path, monkeypatch, caplog):
    model, prompts = chat_model(tmp_path / "chat"), []
    assert TableToText.from_pretrained(model).policy.prompt(DAG).startswith("<s>user\nDescribe this table")
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    monkeypatch.setattr(
        "irltt.policies.base.Policy.generate",
        lambda self, tables, **_: prompts.extend(map(self.prompt, tables)) or [[1]],
    )
    words = "generate", model, tmp_path / "in.jsonl", "--only-missing", "--instruction", "Sell it.", "--examples"
    assert cli(*words, 2)[0] == 0
    assert re.findall(r"Sell it|name: (\w+)", prompts[0]) == ["", "Alva", "Brio", "Dag"]
    assert "should show" not in caplog.text
    cli(*words, 5)
    assert "should show 5 example(s), and there are 3" in caplog.text


def test_the_pointer_generator_takes_no_instruction(tmp_path):
    with pytest.raises(InputError, match="reads the slots"):
        make_trainer("pointer", tmp_path, instruction="Be brief.")


@pytest.mark.parametrize("escapes", [False, True])
def test_letters_that_t5_lacks_survive(escapes):
    tokenizer = hf.AutoTokenizer.from_pretrained("google-t5/t5-small")
    tokenizer = with_exact_spelling(tokenizer) if escapes else tokenizer
    cells = table(name="Šilas Łukasz-Čech", other="Silas", town="北京, Genève")
    names = StandIns(cells, lambda letter: has_letter(tokenizer, letter))
    assert [slot["value"] for slot in names.table] == ["Velmon Lukasz-Cech", "Silas", "Velsin, Genève"]
    text = "Velmon Lukasz-Cech's friend Silas lives in Velsin, Genève."
    assert tokenizer.decode(tokenizer(text)["input_ids"], skip_special_tokens=True) == text
    assert names.restore(text) == "Šilas Łukasz-Čech's friend Silas lives in 北京, Genève."
    assert names.restore("In Geneve.") == "In Genève."


def test_no_common_word_is_taken_for_one_of_the_tables():
    names = StandIns(table(name="Thé Šo", menu="à la carte"), lambda letter: letter != "Š")
    assert names.restore("The tea is so good, and a Velmon.") == "The tea is so good, and a Šo."


def test_a_row_is_not_its_own_example_behind_a_stand_in():
    examples = PromptExamples([(table(name="Šilas"), "Mine."), (table(name="Bo"), "Other.")])
    assert [text for _, text in examples.choose(StandIns(table(name="Šilas"), str.isascii).table, 2)] == ["Other."]


def test_a_tokenizer_of_bytes_needs_no_stand_ins():
    tokenizer = tiny_policy("gpt2").tokenizer
    assert StandIns(table(name="Šilas 北京"), lambda letter: has_letter(tokenizer, letter)).words == {}
