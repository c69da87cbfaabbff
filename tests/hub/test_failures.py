"""What irltt assumes of the Hub, tried with the real client against a stand-in."""

import json
from pathlib import Path

import pytest
from helpers import python, train
from stand_in_hub import StandInHub

from irltt import load_tables
from irltt.pretrained.saved import MODEL, files_of


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, hub = tmp_path_factory.mktemp("unlucky"), StandInHub()
    data = load_tables([{"name": "Alva", "cost": 3, "text": "Alva."}], ignore_columns=["cost"])
    train("pointer-generator", folder / "model", stage="mle", data=data, max_steps=1)
    for name in ("429", "503", "undecoded", "cut", "whole"):
        hub.files[f"me/{name}"] = {path.name: path.read_bytes() for path in files_of(folder / "model", MODEL)}
        hub.commits[f"me/{name}"], hub.private[f"me/{name}"] = [], False
    hub.failing = {("me/429", "irltt_config.json"): 429, ("me/503", "irltt_config.json"): 503}
    del hub.files["me/undecoded"]["generation_config.json"]
    hub.files["me/cut"]["generation_config.json"] = b"{"
    python(Path(__file__).with_name("unlucky_user.py"), cwd=folder, env=hub.environment(folder / "home"))
    hub.shutdown()
    return hub, json.loads((folder / "report.json").read_text()), (folder / "warnings.log").read_text()


@pytest.mark.parametrize(("case", "status"), [("429", "429"), ("503", "503"), ("start", "503"), ("nobodys", "404")])
def test_a_failed_request_is_an_error_and_never_an_absent_file(run, case, status):
    assert f": cannot be loaded as a model's folder or a name on the Hub ({status}" in run[1][case].replace(
        "Server error '", ""
    )


def test_a_model_that_lacks_its_decoding_settings_is_refused(run):
    assert "generation_config.json is missing" in run[1]["undecoded"]
    assert "generation_config.json is damaged" in run[1]["cut"]


def test_a_model_takes_a_revision(run):
    assert (run[1]["revision"], run[1]["flag"]) == (["cost"], [0, 2])


def test_a_read_only_token_and_a_wrong_card_are_found_before_training(run):
    hub, report, _ = run
    assert "cannot write to me/whole" in report["read_only"]
    assert "cannot write to me/429" in report["no_check"]
    assert all("license must be one of" in report[case] for case in ("licence", "own_card"))
    assert report["recipes_card"] == [2, False]
    assert not {"me/new", "me/own"} & hub.files.keys()


def test_a_repository_that_is_public_already_is_refused_to_those_who_want_it_private(run):
    assert "me/whole: is public, so nothing is uploaded" in run[1]["public"]
    assert run[1]["public_push"] == [2, True]
