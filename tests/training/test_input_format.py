"""A model keeps the input format that it was first trained on."""

import json
import re

import pytest
import torch
from helpers import flat, make_trainer, table, towns, train

from irltt import TableToText
from irltt.errors import InputError
from irltt.pretrained.saved import SavedModel
from irltt.training import setup

TABLE = {"birthPlace": "Oslo"}


def camel_towns():
    examples = towns(8)
    for number, example in enumerate(examples):
        example.table += table(**{"aB" * (9 - number): "1"})  # so that the order by length depends on the format
    return examples


@pytest.fixture
def old_run(tmp_path, monkeypatch):
    """The settings of a run that was saved in format 1."""
    settings = {"stage": "mle", "max_steps": 4, "save_steps": 2, "save_strategy": "steps", "data": camel_towns()}
    with monkeypatch.context() as patch:
        patch.setattr(setup, "origin_of", lambda *_: SavedModel(kind="", linearization=1))
        train("t5", tmp_path / "old", **settings)
    return settings


def prompt_of(folder):
    return TableToText.from_pretrained(folder).policy.prompt(table(**TABLE))


def test_a_new_model_reads_words_and_an_old_one_what_it_always_did(tmp_path, old_run):
    train("t5", tmp_path / "new", stage="mle", max_steps=1)
    train(tmp_path / "old", tmp_path / "further", stage="mle", max_steps=1)
    assert prompt_of(tmp_path / "new") == "birth place: Oslo"
    for name, line in {"old": "birthplace: Oslo", "further": "birthplace: Oslo", "new": "birth place: Oslo"}.items():
        assert prompt_of(tmp_path / name) == line
        code = re.findall(r"```python\n(.*?)```", (tmp_path / name / "README.md").read_text(), re.DOTALL)[1]
        exec(re.sub("(?m)^table = .*", f"table = {TABLE}", code), names := {})
        assert names["line"] == line


def test_an_old_checkpoint_resumes_exactly(tmp_path, old_run):
    trainer = make_trainer("t5", tmp_path / "resumed", **old_run)
    trainer.train(tmp_path / "old/checkpoint-2")
    whole = TableToText.from_pretrained(tmp_path / "old").model
    assert torch.equal(flat(trainer.model.parameters()), flat(whole.parameters()))
    assert prompt_of(tmp_path / "resumed") == "birthplace: Oslo"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "irltt_config.json").write_text(json.dumps({"format_version": 1, "kind": "t5", "linearization": 3}))
    with pytest.raises(InputError, match="has input format 3"):
        TableToText.from_pretrained(tmp_path)
