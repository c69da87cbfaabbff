"""`task: extractor`, with a tiny DistilBERT and the real tokenizer."""

import json

import pytest
import torch
import transformers as hf
from helpers import table, towns

from irltt.rewards.reconstruction import Reconstruction
from irltt.storage.files import json_lines
from irltt.tables.example import Example
from irltt.training.extractor import labelled_windows

RECIPE = """
task: extractor
model: reader
data: {train: towns.jsonl, validation: 0.25}
slots: [name]
num_train_epochs: 8
learning_rate: 1e-2
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    config = hf.DistilBertConfig(vocab_size=28996, dim=16, hidden_dim=16, n_layers=1, n_heads=2)
    hf.DistilBertForQuestionAnswering(config).save_pretrained("reader")
    hf.AutoTokenizer.from_pretrained("distilbert/distilbert-base-cased-distilled-squad").save_pretrained("reader")
    (tmp_path / "towns.jsonl").write_text(json_lines(example.to_dict() for example in towns(40)))
    (tmp_path / "mine.yaml").write_text(RECIPE)
    return tmp_path


def test_the_labels_mark_the_value_in_every_window_that_has_it(folder):
    reader = Reconstruction("reader")
    texts = ["She was born in New York City.", "It rained. " * 200 + "Then she saw new york city.", "She was born."]
    rows = labelled_windows(reader, [Example("0", table(town="New York City"), texts)])
    answers = [reader.tokenizer.decode(r["input_ids"][r["start_positions"] : r["end_positions"] + 1]) for r in rows]
    assert answers == ["New York City", "new york city"]


def test_it_learns_to_read_and_its_folder_serves_as_the_rewards_model(folder, cli):
    status, out, _ = cli("train", "mine.yaml")
    results = json.loads((folder / "runs/mine/results.json").read_text())
    before, after = (results[when]["validation"] for when in ("before", "after"))
    assert (status, before["questions"]) == (0, 10)
    assert after["accuracy"] > before["accuracy"] + 0.3
    assert f"accuracy {before['accuracy']:.3f} -> {after['accuracy']:.3f}" in out
    town = towns(1, seed=9)[0]
    assert Reconstruction("runs/mine", slots=["name"])(town.references, [town.table]) == [1]

    assert cli("train", "mine.yaml")[:2] == (0, out)
    assert "a change of learning_rate" in cli("train", "mine.yaml", "--learning_rate", 0.5)[2]
    assert "holds the model to start from" in cli("train", "mine.yaml", "--output_dir", "reader", "--overwrite")[2]
    assert "holds an extractor" in cli("report", "runs/mine")[2]
    assert "no description mentions" in cli("train", "mine.yaml", "--slots", "[colour]", "--output_dir", "other")[2]


def test_damage_is_mended_or_named_and_other_test_data_is_only_scored(folder, cli, monkeypatch):
    run, command = folder / "runs/mine", ["train", "mine.yaml", "--num_train_epochs", 1]
    assert cli(*command)[0] == 0
    (run / "tokenizer.json").unlink()
    next(run.glob("checkpoint-*/optimizer.pt")).write_bytes(b"PK")
    assert (cli(*command)[0], (run / "tokenizer.json").is_file()) == (0, True)
    (run / "extractor.json").write_text("{")
    assert "a missing or damaged extractor.json" in cli(*command)[2]
    assert cli(*command, "--overwrite")[0] == 0

    before = (run / "model.safetensors").read_bytes()
    monkeypatch.delattr("irltt.training.extractor.Trainer")
    (folder / "test.jsonl").write_text(json_lines(example.to_dict() for example in towns(3, seed=5)))
    status, out, _ = cli(*command, "--data.test", "test.jsonl")
    assert (status, "test, 3 questions" in out, (run / "model.safetensors").read_bytes()) == (0, True, before)
