"""A run that began before columns had learned roles goes on, though its sheet is now read otherwise."""

import json

import pytest
from helpers import make_trainer, tiny_policy, train
from spreadsheets import save

from irltt import TableToText, load_tables
from irltt.recipe import splits
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import Columns

ROWS = [{"name": f"L{n}x", "heightCm": "9", "colors": "red, blue", "text": f"L{n}x is red."} for n in range(10)]
AS_THEN = Columns(camel_case=False, lists=None)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("a.csv", ROWS)
    return tmp_path


def as_version_1(folder):
    for path in folder.rglob("irltt_config.json"):
        content = json.loads(path.read_text())
        columns = {k: v for k, v in content["columns"].items() if k not in ("plan", "lists", "is_closed", "camel_case")}
        path.write_text(json.dumps(content | {"format_version": 1, "columns": columns}))


def test_a_checkpoint_resumes_and_its_model_reads_names_and_lists_as_it_did(folder, caplog):
    data, settings = read_examples("a.csv", AS_THEN, purpose="as written"), {"stage": "mle", "save_steps": 1}
    train("t5", "run", data=data, max_steps=1, **settings)
    as_version_1(folder)
    [example] = read_examples(save("b.csv", ROWS[:1]), saved=TableToText.from_pretrained("run").columns)
    assert example == data[0]
    assert make_trainer("t5", "run", data=load_tables("a.csv"), max_steps=2, **settings).train(True).global_step == 2
    assert "began before columns had learned roles" in caplog.text


def test_a_recipe_goes_on_with_the_tables_that_it_began_with(cli, folder, monkeypatch):
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    (folder / "a.yaml").write_text("{model: t5, data: {train: a.csv}, max_steps: 1, stages: {mle: {}}}")
    read = splits._splits
    with monkeypatch.context() as then:
        then.setattr(splits, "_splits", lambda *given: read(*given[:3], AS_THEN, "as written"))
        assert cli("train", "a.yaml")[0] == 0
    as_version_1(folder)
    (folder / "a.yaml").write_text(
        "{model: t5, data: {train: a.csv}, max_steps: 1, stages: {mle: {}, more: {stage: mle}}}"
    )
    assert [cli("train", "a.yaml")[0] for _ in range(2)] == [0, 0]
    assert TableToText.from_pretrained("runs/a").columns.told == ["colors", "heightcm", "name"]
