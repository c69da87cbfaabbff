import json
from dataclasses import replace

import pytest
from datasets import Dataset, concatenate_datasets, load_from_disk
from helpers import train

from irltt import TableToText, load_tables
from irltt.errors import InputError
from irltt.recipe.document import parse_overrides
from irltt.recipe.schema import load_recipe
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import Columns

ROWS = [
    {
        "name": f"Lamp {i}",
        "Shelf": "B4",
        "margin": "0.31",
        "supplier": {"Cost": "7391.55"},
        "dimmable": "yes",
        "blurb": f"Lamp {i} can be dimmed.",
    }
    for i in range(6)
]
ROLES = {
    "text_column": "blurb",
    "context_columns": ["shelf"],
    "reward_columns": "margin",
    "ignore_columns": ["cost"],
    "aliases": {"dimmable": {"yes": ["can be dimmed"]}},
}


def test_roles_hold_in_training_and_are_saved_with_the_model(tmp_path):
    seen = []

    def spy(prompts, margin, **rest):
        seen.append((prompts[0], margin[0], repr(rest)))
        return [0] * len(prompts)

    splits = load_tables(ROWS, **ROLES).train_test_split(test_size=2, seed=0)
    settings = {"max_steps": 1, "max_completion_length": 8}
    train("t5", tmp_path / "mle", stage="mle", data=splits["train"], held_out=splits["test"], **settings)
    trainer = train(
        tmp_path / "mle", tmp_path / "irl", data=ROWS[:1], held_out=ROWS, rewards=["recall", spy], **settings
    )
    assert seen[0][:2] == ("name: Lamp 0 | shelf: B4 | dimmable: yes", "0.31")
    assert "7391.55" not in repr(seen)
    assert trainer.state.log_history[0]["rewards/recall/expert"] == 1
    assert not [path for path in tmp_path.rglob("*.*") if path.is_file() and b"7391.55" in path.read_bytes()]

    generator, inputs = TableToText.from_pretrained(tmp_path / "irl"), []
    generator.model.encoder.register_forward_pre_hook(
        lambda _, __, kwargs: inputs.append(kwargs["input_ids"]), with_kwargs=True
    )
    assert generator(ROWS[0])["missing"] == ["Lamp 0", "dimmable: yes"]
    assert generator.tokenizer.decode(inputs[0][0], skip_special_tokens=True) == seen[0][0]


GIVEN = Columns("blurb", ["shelf"], ["margin"], ["cost"], ROLES["aliases"], [])
COLUMNS = replace(GIVEN, plan={"name": "required", "shelf": "allowed", "dimmable": "required"}, is_closed=True)


def saved_and_loaded(dataset):
    dataset.save_to_disk("saved")
    return load_from_disk("saved")


def without_roles(dataset):
    return Dataset.from_dict(dataset.to_dict(), dataset.features)


TRANSFORMS = {
    "split": lambda data: data.train_test_split(test_size=2, seed=0)["test"],
    "filter": lambda data: data.filter(lambda row: row["id"] != "0"),
    "select": lambda data: data.select([3, 1]),
    "shuffle": lambda data: data.shuffle(seed=0),
    "map": lambda data: data.map(lambda row: {"weight": 1}, remove_columns="id"),
    "concatenate": lambda data: concatenate_datasets([data, data]),
    "concatenate after map": lambda data: concatenate_datasets([data, data.map(lambda row: {"weight": 1})]),
    "concatenate with no roles": lambda data: concatenate_datasets([without_roles(data), data]),
    "concatenate with other roles": lambda data: concatenate_datasets([data, load_tables(without_roles(data))]),
    "save": saved_and_loaded,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_dataset_keeps_its_roles(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_examples(TRANSFORMS[name](load_tables(ROWS, **ROLES))).columns == COLUMNS


def test_a_dataset_saved_by_the_first_release_keeps_its_roles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = without_roles(load_tables(ROWS, **ROLES))
    dataset.info.description = (
        'irltt columns: {"text_column": "blurb", "context_columns": ["shelf"], "reward_columns": ["margin"], '
        '"ignore_columns": ["cost"], "aliases": {"dimmable": {"yes": ["can be dimmed"]}}, "not_references": []}'
    )
    assert read_examples(saved_and_loaded(dataset)).columns == replace(GIVEN, camel_case=False, lists=None)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"ignore_columns": ["cots"]}, "unknown column 'cots'; did you mean 'cost'"),
        ({"ignore_columns": ["margin"], "context_columns": ["Margin"]}, "given two roles"),
        ({"aliases": {"dimable": {"yes": "x"}}}, "unknown column 'dimable'"),
        ({"aliases": {"dimmable": ["x"]}}, "expected {slot: {value:"),
    ],
)
def test_a_mistaken_role_is_refused(roles, message):
    with pytest.raises(InputError, match=message):
        load_tables(ROWS, **roles)


def test_flags_set_the_roles(cli, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(ROWS[:1]))
    (tmp_path / "aliases.yaml").write_text("dimmable:\n  yes: can be dimmed\n")
    flags = ["--text-column", "blurb", "--ignore-columns", "supplier,margin", "--context-columns", "shelf"]
    assert json.loads(cli("check", tmp_path / "a.json", *flags)[1])["missing"] == ["dimmable: yes"]
    assert cli("check", tmp_path / "a.json", *flags, "--aliases", tmp_path / "aliases.yaml", "--fail")[0] == 0


def test_an_ignored_column_may_hold_anything_and_be_named_anything():
    record = {"id": "ada@example.org", "name": "Lamp", "reference": "REF-1", "maker": {"photo": b"\x89"}, "text": "Hi."}
    (row,) = load_tables(record, ignore_columns=["id", "reference", "photo"])
    assert (row["id"], row["references"], [slot["value"] for slot in row["table"]]) == ("0", ["Hi."], ["Lamp"])


def test_a_slot_that_is_named_like_a_reference_stays_a_slot_at_generation(tmp_path):
    data = load_tables([{"reference": f"REF-{i}", "blurb": "A lamp."} for i in range(4)], text_column="blurb")
    train("t5", tmp_path, stage="mle", data=data, max_steps=1, max_completion_length=4)
    assert TableToText.from_pretrained(tmp_path)({"reference": "REF-9", "text": "Old."})["missing"] == ["REF-9"]


def test_the_train_commands_flags_add_to_the_recipes_ignored_columns(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "model: m\ndata: {train: a.csv, ignore_columns: [a]}\nignore_columns: b\nstages: {mle: }"
    )
    flags = parse_overrides(["--ignore-columns", "c,d", "--ignore-columns", "[2024]", "--sheet", "2024"])
    data = load_recipe(str(tmp_path / "a.yaml"), flags).data
    assert (data.ignore_columns, data.sheet) == (["a", "b", "c", "d", "2024"], "2024")


def test_the_roles_are_a_typed_value_that_no_edit_of_the_text_fields_loses():
    dataset = load_tables([{"name": name, "cost": 3} for name in "ab"], ignore_columns=["cost"])
    assert (dataset.info.description, dataset.info.columns.ignore_columns) == ("", ["cost"])
    dataset.info.description = dataset.info.citation = "My lamps"
    part = dataset.map(lambda row: row).filter(lambda row: True).train_test_split(0.5)["train"]
    assert read_examples(part).columns.ignore_columns == ["cost"]
