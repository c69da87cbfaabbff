import itertools
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, flat, logged, python
from huggingface_hub import ModelCard
from stand_in_hub import StandInHub
from transformers import AutoModel, TrainerCallback

from irltt.errors import InputError
from irltt.structured import MultiLabel, Predictor, SPENConfig, SPENTrainer, Tagging
from irltt.structured.task import Batch

SMALL = {"hidden_size": 16, "dropout": 0.0, "input_dropout": 0.0}
RULES = {
    "name": {"match": r"[A-Z]\w+", "field": "who", "weight": 5},
    "year": {"match": r"\d{4}", "field": "when", "weight": 5},
    "comma": {"continues": ","},
}
RECIPE = """
task: tagging
rules: rules.yaml
data: {train: notes.jsonl, validation: 0.2, test: 0.2}
unlabelled: more.txt
learning_rate: 3e-2
num_train_epochs: 4
per_device_train_batch_size: 8
inference_steps: 3
search_budget: 10
model_card: {license: mit, description: "<b>Mine</b>"}
stages:
  rspen: {max_steps: 2}
  learned: {from: model, rule_weight_updates: 5, rule_temperature: 1, num_labelled: 5, use_gold: true}
"""


def notes(count):
    rng = random.Random(0)
    for _ in range(count):
        names = [*rng.choices(["Ada", "Alan", "Grace", "Emmy"], k=rng.randint(1, 3)), ","]
        yield {"tokens": [*names, str(rng.randint(1800, 1999))], "tags": ["who"] * len(names) + ["when"]}


def trainer_of(task, folder, data, held_out=None, extra=None, **settings):
    args = SPENConfig(folder, **{"disable_tqdm": True, "inference_steps": 3, "learning_rate": 3e-2, **settings})
    return SPENTrainer(task, args, train_dataset=data, eval_dataset=held_out, **extra or {})


@pytest.mark.parametrize("objective", ["sgspen", "rspen", "dvn"])
def test_training_ranks_outputs_by_reward(objective, tmp_path):
    """The reward is all that it sees: there is no gold output."""
    worth = {"x": {"a": 1.0, "b": -2.0, "c": 4.0}, "y": {"a": -4.0, "b": 1.0, "c": 2.0}}

    def reward(examples, outputs):
        return [sum(worth[each["text"]][label] for label in own) for each, own in zip(examples, outputs, strict=True)]

    settings = {"objective": objective, "reward_scale": 1, "inference_noise": 4, "model_init_kwargs": SMALL}
    settings |= {"max_steps": 100, "search_budget": 5, "save_strategy": "no"}
    trainer = trainer_of(MultiLabel(list("abc")), tmp_path, ["x", "y"] * 16, extra={"reward_func": reward}, **settings)
    trainer.train()
    assert [own["labels"] for own in Predictor.from_pretrained(tmp_path)(["x", "y"])] == [["a", "c"], ["b", "c"]]
    every, model = torch.tensor(list(itertools.product(range(2), repeat=3))), trainer.model.eval()
    for text in worth:
        inputs = Batch(trainer.task.encode(trainer.task.read([text] * 8), model.config)).inputs
        scores = -model(torch.eye(2)[every], *inputs).detach().numpy()
        rewards = every.numpy() @ list(worth[text].values())
        for label in range(3):  # each output against each of its neighbours
            rises = [np.diff(values.reshape(2, 2, 2), axis=label) > 0 for values in (scores, rewards)]
            assert rises[0].tolist() == rises[1].tolist()


def test_a_prediction_does_not_depend_on_its_batch(tmp_path):
    trainer = trainer_of(Tagging(), tmp_path, list(notes(8)))
    model = trainer.model.eval()
    torch.nn.init.normal_(model.pairs)
    short, long = trainer.task.encode(trainer.task.read(["Ada , 1850", "Alan Emmy Grace , 1900 ,"]), model.config)
    alone, padded = (model.infer(model.encode(*Batch(own).inputs))[-1][0, :3] for own in ([short], [short, long]))
    torch.testing.assert_close(alone, padded)


@pytest.mark.parametrize("stop", [3, 4], ids=["inside an epoch", "at its end"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(stop, tmp_path):
    class Stop(TrainerCallback):
        def on_save(self, args, state, control, **_):
            if state.global_step == stop:
                raise KeyboardInterrupt

    def make(folder, callbacks=None, **changes):
        settings = {"max_steps": 7, "save_strategy": "steps", "save_steps": 1, "per_device_train_batch_size": 4}
        settings |= {"search_budget": 5, "rule_weight_updates": 2, **changes}
        return trainer_of(
            Tagging(rules=RULES), tmp_path / folder, list(notes(8)), None, {"callbacks": callbacks}, **settings
        )

    (unbroken := make("a")).train()
    with pytest.raises(KeyboardInterrupt):
        make("b", [Stop()]).train()
    with pytest.raises(InputError, match="before a change of reward_margin"):
        make("b", reward_margin=0.5).train(True)
    (resumed := make("b")).train(True)
    assert torch.equal(flat(resumed.model.parameters()), flat(unbroken.model.parameters()))


def test_a_few_labels_are_kept_and_repeated(tmp_path):
    settings = {"num_labelled": 2, "labelled_share": 0.5, "use_gold": True, "max_steps": 1, "reward_margin": 1e6}
    trainer = trainer_of(Tagging(rules=RULES), tmp_path, list(notes(10)), search_budget=10, **settings)
    labelled = [each.item.id for each in trainer.train_dataset if each.gold]
    assert (len(trainer.train_dataset), len(labelled), len(set(labelled))) == (16, 8, 2)
    trainer.train()
    assert logged(trainer, "search/budget_used") == [5]


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (Tagging(["a", "b"]), {}, "has no gold output, which the reward accuracy needs"),
        (Tagging(rules=RULES), {"use_gold": True}, "use_gold needs training examples with gold outputs"),
        (Tagging(rules=RULES), {"num_labelled": 3}, "num_labelled is 3, and 0 training examples"),
        (Tagging(rules=RULES), {"per_device_eval_batch_size": 0}, "per_device_eval_batch_size must be above 0"),
        (Tagging(rules=RULES), {"model_init_kwargs": {"dropout": 1.5}}, "dropout: input should be less than 1"),
        (Tagging(rules=RULES), {"objective": "spen"}, "unknown objective"),
        (Tagging(rules=RULES), {"search_budget": 0}, "search_budget must be above 0"),
        (Tagging(rules=RULES), {"model_init_kwargs": {"filter": 3}}, "did you mean 'filters'"),
    ],
)
def test_what_cannot_work_is_refused_at_once(task, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        trainer_of(task, tmp_path, ["Ada , 1850"], **settings)


def test_examples_that_do_not_suit_the_labels_or_the_features_are_refused(tmp_path):
    data = [{"text": "a b", "labels": ["sport"]}, {"text": "a c", "labels": []}]
    with pytest.raises(InputError, match="training example 1: unknown label 'sport'"):
        trainer_of(MultiLabel(["Sport"]), tmp_path, data)
    with pytest.raises(InputError, match="validation example 1 has no gold output"):
        trainer_of(MultiLabel(), tmp_path, data, ["a"])
    trainer = trainer_of(MultiLabel(), tmp_path, data)
    assert trainer.model.config.features == ["a"]
    with pytest.raises(InputError, match="no example has a feature that the model knows"):
        trainer.predict([{"features": [0, 1]}] * 2)


def test_a_run_that_goes_on_keeps_the_learned_weights(tmp_path):
    data, task = list(notes(4)), Tagging(rules=RULES)
    first = trainer_of(task, tmp_path / "a", data, max_steps=1, rule_weight_updates=3, rule_temperature=2)
    first.train()
    second = trainer_of(task, tmp_path / "b", data, extra={"model": tmp_path / "a"})
    assert second.reward_weights == first.reward_weights != trainer_of(task, tmp_path / "c", data).reward_weights
    with pytest.raises(InputError, match="other fields"):
        trainer_of(Tagging(["who", "when", "why"]), tmp_path / "b", data, extra={"model": tmp_path / "a"})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(RECIPE)
    Path("rules.yaml").write_text(json.dumps(RULES))
    Path("notes.jsonl").write_text("\n".join(map(json.dumps, notes(40))))
    Path("more.txt").write_text("Emmy Alan, 1935\n")
    return tmp_path


def test_a_recipe_trains_a_model_that_predicts_on_a_users_file(folder, cli):
    status, out, _ = cli("train", "mine.yaml")
    assert status == 0
    assert re.search(r"learned +100.00", out)
    stages = json.loads(Path("runs/mine/results.json").read_text())["stages"]
    assert stages["rspen"]["reward_weights"] == {"name": 5, "year": 5, "comma": 1}
    assert stages["learned"]["reward_weights"]["comma"] > 1

    status, out, _ = cli("predict", "runs/mine", "more.txt")
    assert json.loads(out)["fields"] == {"who": ["Emmy Alan,"], "when": ["1935"]}
    assert Predictor.from_pretrained("runs/mine")({"text": "Emmy Alan, 1935"}) == json.loads(out)
    assert AutoModel.from_pretrained("runs/mine").config.inference_steps == 3
    assert "is an energy network" in cli("generate", "runs/mine", "notes.jsonl")[2]

    report, card = Path("runs/mine/report.html").read_text(), ModelCard.load("runs/mine/README.md")
    assert all(title in report for title in ("Search budget used", "Constraints in a batch", "Validation accuracy"))
    assert (card.data.license, card.data.eval_results[0].metric_type) == ("mit", "accuracy")
    assert r"\<b\>Mine" in card.text

    Path("rules.yaml").write_text(json.dumps(RULES | {"comma": {"continues": ";"}}))
    assert "ran before a change of the task" in cli("train", "mine.yaml")[2]


def test_held_out_examples_are_not_trained_on(folder, cli, caplog):
    Path("test.txt").write_text("EMMY ALAN 1935\n")
    assert cli("train", "mine.yaml", "--data.test", "test.txt", "--max_steps", 1)[0] == 0
    assert "1 training example(s) are also held out" in caplog.text


def test_two_processes_train_one_model_and_push_it(folder):
    hub = StandInHub()
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2]
    words = ["-m", "irltt", "train", "mine.yaml", "--push_to_hub", "--hub_model_id", "me/tagger", "--max_steps", 3]
    python(*launch, *words, env=hub.environment(folder / "home"))
    hub.shutdown()
    hub.server_close()
    files = hub.files["me/tagger"]
    assert files.keys() == {
        *("README.md", "config.json", "irltt_config.json", "model.safetensors", "results.json", "reward_weights.json")
    }
    assert files["model.safetensors"] == Path("runs/mine/model.safetensors").read_bytes()
    assert 'from_pretrained("me/tagger")' in files["README.md"].decode()


def test_the_table_to_text_code_imports_nothing_from_here():
    sources = (
        path for path in (ROOT / "irltt").rglob("*.py") if "irltt.structured" in path.read_text(encoding="utf-8")
    )
    assert {path.stem for path in sources if path.parent.name != "structured"} == {"structured", "inference"}
