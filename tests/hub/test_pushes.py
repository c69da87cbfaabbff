"""The real `huggingface_hub` client against a stand-in Hub."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import python
from huggingface_hub import ModelCard
from stand_in_hub import StandInHub

STRATEGIES = {"end": 1, "every_save": 3, "checkpoint": 3, "all_checkpoints": 3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, hub = tmp_path_factory.mktemp("pushes"), StandInHub()
    hub.refused.add("me/refused")
    done = python(Path(__file__).with_name("pushing_user.py"), cwd=folder, env=hub.environment(folder / "home"))
    hub.shutdown()
    hub.server_close()
    return SimpleNamespace(
        hub=hub, folder=folder, err=done.stderr, report=json.loads((folder / "report.json").read_text())
    )


def test_no_upload_holds_the_users_data_or_token(run):
    assert "Zq7markerword" in (run.folder / "end/samples.jsonl").read_text()
    unasked = [commits for name, commits in run.hub.commits.items() if name != "me/shared"]
    uploads = [item for commits in unasked for commit in commits for item in commit.items()]
    assert len(uploads) > 100
    assert [name for name, content in uploads if b"Zq7markerword" in content or b"hf_secret" in content] == []


def test_a_fitted_reward_is_pushed_with_a_card_but_never_over_a_model(run):
    assert run.report["reward"][0] == run.report["reward"][1]
    assert b"learner had 6 choices" in run.hub.files["me/reward"]["README.md"]
    assert run.report["reward_pushes"] == [0, 2]


def test_a_prompts_example_rows_are_pushed_only_on_request(run):
    assert b"Zq7markerword" in run.hub.files["me/shared"]["prompt_examples.json"]
    assert run.report["examples"] == [0, 8]


@pytest.mark.parametrize(("strategy", "commits"), STRATEGIES.items())
def test_the_reward_weights_and_the_card_go_with_every_push(run, strategy, commits):
    pushed = run.hub.commits[f"me/{strategy}"]
    assert len(pushed) == commits
    assert all({"model.safetensors", "reward_weights.json", "README.md"} <= commit.keys() for commit in pushed)
    folders = {name.partition("/")[0] for name in run.hub.files[f"me/{strategy}"] if "/" in name}
    assert folders == {"checkpoint": {"last-checkpoint"}, "all_checkpoints": {"checkpoint-1", "checkpoint-2"}}.get(
        strategy, set()
    )


def test_a_pushed_model_loads_and_writes_the_same_texts(run):
    assert run.report["pulled"] == run.report["local"]


def test_a_pushed_checkpoint_resumes_with_its_best_model(run):
    assert run.report["from_last"] == run.report["from_all"] == run.report["unbroken"]


def test_the_card_has_results_and_assumes_nothing(run):
    card = ModelCard(run.hub.files["me/end"]["README.md"].decode())
    assert (card.data.license, card.data.language, card.data.datasets, card.data.base_model) == (None,) * 4
    assert {result.metric_type for result in card.data.eval_results} == {
        "bleu",
        "rouge_l",
        "f1",
        "recall",
        "precision",
        "repetition",
    }
    for part in (
        'from_pretrained("me/end")',
        "| mle |",
        "| irl |",
        f"| bleu | {run.report['local'][1]['bleu']:.3f} |",
        "@inproceedings",
    ):
        assert part in card.text
    stated = ModelCard(run.hub.files["me/from_all"]["README.md"].decode()).data
    assert (stated.license, stated.language) == ("cc0-1.0", "en")


def test_a_merged_model_replaces_the_adapter_of_earlier_pushes(run):
    assert "adapter_config.json" in run.hub.commits["me/merged"][0]
    assert [name for name in run.hub.files["me/merged"] if "adapter" in name or "safetensors" in name] == [
        "model.safetensors"
    ]


def test_a_new_model_takes_the_place_of_the_one_in_its_repository(run):
    assert run.report["replaced"] == 0
    assert not {"model.safetensors", "config.json", "vocab.json"} & run.hub.files["me/replaced"].keys()
    assert b"Written by irltt" in run.hub.commits["me/merged"][0]["README.md"]


def test_a_failed_push_keeps_the_run_and_says_how_to_retry(run):
    assert "`irltt push refused me/refused` tries again" in (run.folder / "warnings.log").read_text()
    assert run.report["retry"] == 0
    assert run.hub.files["me/retried"]["model.safetensors"] == (run.folder / "refused/model.safetensors").read_bytes()
    assert run.report["recipe_refused"] == 2
    assert "`irltt push runs/quickstart me/refused` tries again" in run.err


def test_a_recipe_pushes_its_results(run):
    assert run.report["recipe"] == 0
    assert list(json.loads(run.hub.files["me/recipe"]["results.json"])["stages"]) == ["mle", "irl"]
    assert b"| test, 2 tables |" in run.hub.files["me/recipe"]["README.md"]


def test_a_missing_token_is_reported_before_training(run):
    assert run.report["no_token"] == 2
    assert "needs a token" in run.err
    assert not (run.folder / "no_token/stages").exists()
