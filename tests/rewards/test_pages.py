"""The examples on the pages about rewards, metrics and faithfulness run, and print what the pages show."""

import functools
import json
import re
import shlex
import sys

import pytest
from helpers import ROOT, table

import irltt

QUICK = {"max_steps": 1, "num_weight_samples": 2, "max_completion_length": 16}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "products.csv").write_text(blocks("metrics.md", "csv")[0])
    (tmp_path / "texts.txt").write_text(blocks("metrics.md", "text")[0])
    (tmp_path / "my_rewards.py").write_text(blocks("rewards.md", "python")[0])
    (tmp_path / "brief.yaml").write_text(blocks("rewards.md", "yaml")[0])
    return tmp_path


@pytest.mark.parametrize("page", ["metrics.md", "faithfulness.md"])
def test_the_first_command_prints_what_is_shown(page, folder, cli):
    (folder / "products.csv").write_text(blocks(page, "csv")[0])
    command, _, output = blocks(page, "console")[0].partition("\n")
    assert cli(*shlex.split(command)[2:])[:2] == (0, output)


def test_a_reward_of_ones_own_trains_from_python(folder, monkeypatch, capsys):
    monkeypatch.setattr(irltt, "IRLConfig", functools.partial(irltt.IRLConfig, **QUICK))
    monkeypatch.syspath_prepend(folder)
    exec(blocks("rewards.md", "python")[1], {})
    del sys.modules["my_rewards"]
    assert list(eval(capsys.readouterr().out.splitlines()[-1])) == ["recall", "brevity"]


def test_a_reward_of_ones_own_trains_from_a_recipe(folder, cli):
    flags = [word for key, value in QUICK.items() for word in (f"--{key}", value)]
    assert cli(*shlex.split(blocks("rewards.md", "sh")[0])[1:], *flags)[0] == 0
    results = json.loads((folder / "runs/brief/results.json").read_text())
    assert list(results["stages"]["irl"]["reward_weights"]) == ["recall", "brevity"]
    assert "brevity: expert and policy" in (folder / "runs/brief/report.html").read_text(encoding="utf-8")


def test_the_reward_for_prices_applies_only_where_there_is_one():
    exec(blocks("rewards.md", "python")[2], names := {})
    tables = [table(price="49.50"), table(price="120"), table(name="Aria")]
    assert names["states_price"](["It costs 49.50."] * 3, tables) == [1, 0, None]
