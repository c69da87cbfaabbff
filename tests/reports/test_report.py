"""The report as headless Chromium sees it."""

import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from helpers import table, towns, train

from irltt.storage import json_lines

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></p><script>document.title='owned'</script>"


def rendered(page, tmp_path):
    """The page's DOM after Chromium has parsed it and run whatever it would run."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    quiet = [
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    flags = [f"--{flag}" for flag in ["headless", *quiet, "dump-dom", f"user-data-dir={tmp_path / 'profile'}"]]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    ).stdout
    return ElementTree.fromstring(re.sub(r"<!DOCTYPE html>|<meta [^>]*>", "", dom))


def texts(node, path):
    return ["".join(found.itertext()).strip() for found in node.iterfind(path)]


def test_the_report_shows_runs_side_by_side_and_marks_the_worst_text_first(cli, warm_start, tmp_path):
    settings = {"held_out": towns(2), "max_steps": 2, "steps_per_round": 1, "eval_steps": 1}
    trainer = train(warm_start, tmp_path / "a", rewards={"recall": "recall", "<b>": "bleu"}, **settings)
    train(warm_start, tmp_path / "b", stage="rl", **settings)
    assert (tmp_path / "a/report.html").is_file()
    records = [
        {"id": "good", "table": table(name=HOSTILE), "text": HOSTILE, "cut_off": False},
        {"id": "<i>bad", "table": table(name="Ada", born="1815"), "text": "Ada was born in Oslo", "cut_off": True},
    ]
    (tmp_path / "b/validation_predictions.jsonl").write_text(json_lines(records))
    assert cli("report", tmp_path / "a", tmp_path / "b", "--output", tmp_path / "both.html")[0] == 0

    page = rendered(tmp_path / "both.html", tmp_path)
    assert texts(page, ".//title") == ["irltt report: a, b"]
    assert not [
        node.tag for node in page.iter() if node.tag in ("script", "img", "link", "b", "i") or "href" in node.attrib
    ]
    assert texts(page, ".//table[@id='validation']/thead/tr/th") == ["validation", "a: irl", "b: rl"]
    assert texts(page, ".//table[@id='weights']/tbody/tr/td")[0] == f"{trainer.reward_weights['recall']:.3f}"
    charts = {figure.findtext("figcaption"): figure for figure in page.iter("figure")}
    assert {"Validation f1", "Reward weights", "<b>: expert and policy", "Effective sample size"} <= charts.keys()
    assert [len(line.get("points").split()) for line in charts["Reward weights"].iter("polyline")] == [4, 4]

    worst, best = page.find(".//details").iter("article")
    marked = {
        mark: texts(worst, f".//span[@class='{mark}']") for mark in ("covered", "missing", "unsupported", "problem")
    }
    assert marked == {"covered": ["Ada", "Ada"], "missing": ["1815"], "unsupported": ["Oslo"], "problem": ["cut off"]}
    assert texts(best, ".//p[@class='text']") == [HOSTILE]
    assert "does not prove a text right" in "".join(page.itertext())


def test_a_folder_that_is_no_run_is_refused(cli, tmp_path):
    assert "is not the output_dir of a finished run" in cli("report", tmp_path)[2]
