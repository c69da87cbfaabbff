"""The report as headless Chromium sees it."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import pytest
from helpers import python, table, tiny_judge, towns, train

from irltt.reports.charts import COLORS, Chart
from irltt.reports.page import report_page
from irltt.storage.files import json_lines, write_json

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


def drawn_lines(node):
    """The (x, y) points of each line in a chart."""
    paths = [path for color in COLORS for path in node.iterfind(".//{*}path[@clip-path]") if color in path.get("style")]
    return [[tuple(map(float, point.split())) for point in re.split("[ML]", path.get("d"))[1:]] for path in paths]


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
    assert not [node.tag for node in page.iter() if node.tag.rpartition("}")[2] in ("script", "img", "link", "b", "i")]
    assert {link[0] for node in page.iter() for key, link in node.attrib.items() if key.endswith("href")} == {"#"}
    assert texts(page, ".//table[@id='validation']/thead/tr/th") == ["validation", "a: irl", "b: rl"]
    assert texts(page, ".//table[@id='weights']/tbody/tr/td")[0] == f"{trainer.reward_weights['recall']:.3f}"
    charts = {figure.findtext("figcaption"): figure for figure in page.iter("figure")}
    assert {
        "Validation f1",
        "Influence of the rewards",
        "<b>: expert and policy",
        "Effective sample size",
    } <= charts.keys()
    assert [len(line) for line in drawn_lines(charts["Influence of the rewards"])] == [4, 4]

    worst, best = page.find(".//details").iter("article")
    marked = {
        mark: texts(worst, f".//span[@class='{mark}']") for mark in ("covered", "missing", "unsupported", "problem")
    }
    assert marked == {"covered": ["Ada", "Ada"], "missing": ["1815"], "unsupported": ["Oslo"], "problem": ["cut off"]}
    assert texts(best, ".//p[@class='text']") == [HOSTILE]
    assert "does not prove a text right" in "".join(page.itertext())


def test_a_page_of_judged_texts_marks_doubtful_sentences_worst_first(cli, tmp_path):
    rows = [{"name": "Ada", "text": "Is that Ada?"}, {"name": "Bo", "text": "Who is Bo? A poet of 1 < 2 & more."}]
    (tmp_path / "in.jsonl").write_text(json_lines(rows))
    judge = tiny_judge(tmp_path / "judge", "neutral")
    assert cli("check", tmp_path / "in.jsonl", "--judge", judge, "--output", tmp_path / "page.html")[0] == 0
    page = rendered(tmp_path / "page.html", tmp_path)
    assert texts(page, ".//title") == ["irltt report: in.jsonl"]
    worst, best = page.iter("article")
    assert (texts(worst, ".//span[@class='review']"), texts(best, ".//span[@class='ready']")) == (["review"], ["ready"])
    marked = "".join(span.text for span in worst.iter("span") if "doubtful" in span.get("class"))
    assert marked == texts(worst, ".//p[@class='text']")[0].removeprefix("Who is Bo? ") != ""


def write_run(folder, names):
    """A recipe's folder with a stage, and a reward in every stage, for each of `names`."""
    weights = dict.fromkeys(names, 0.25)
    logs = [{"irl/round": 1, "eval_f1": 30, "epoch": 1} | {f"rewards/{name}/weight": 0.25 for name in names}]
    for name in names:
        (folder / "stages" / name).mkdir(parents=True)
        (folder / "stages" / name / "trainer_state.json").write_text(json.dumps({"log_history": logs}))
    write_json(folder / "results.json", {"stages": dict.fromkeys(names, {"reward_weights": weights})})
    return folder


@pytest.mark.filterwarnings("error::UserWarning")  # such as Matplotlib's for a missing glyph
def test_the_names_of_stages_and_rewards_are_shown_as_typed(tmp_path):
    names = ["$x$", "_hidden", "<b>", "再現率"]
    (tmp_path / "report.html").write_text(report_page([write_run(tmp_path / "run", names)]), encoding="utf-8")
    figures = list(rendered(tmp_path / "report.html", tmp_path).iter("figure"))
    assert [texts(figure, "p/span") for figure in figures] == [[f"● {name}" for name in names]] * 5
    assert [span.get("style") for span in figures[0].iter("span")] == [f"color: {color}" for color in COLORS[:4]]


def test_a_report_has_the_same_bytes_in_any_process_and_leaves_matplotlibs_settings_alone(tmp_path):
    run = write_run(tmp_path / "run", ["recall"])
    python("-m", "irltt", "report", run, "--output", tmp_path / "first.html")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        settings = matplotlib.rcParams.copy()
        page = report_page([run])
        assert matplotlib.rcParams.copy() == settings
    assert (tmp_path / "first.html").read_bytes() == page.encode()


def test_a_chart_draws_its_points_to_scale():
    chart = Chart("title", "epoch", {"nothing logged": [], "rising": [(1, 10), (2, 40), (4, 50)]})
    (line,) = drawn_lines(ElementTree.fromstring(chart.svg()))
    (x0, y0), (x1, y1), (x2, y2) = line
    assert [(x1 - x0) / (x2 - x0), (y0 - y1) / (y0 - y2)] == pytest.approx([1 / 3, 3 / 4])
    assert y2 < y0  # in SVG, y grows downwards


def test_a_folder_that_is_no_run_is_refused(cli, tmp_path):
    assert "is not the output_dir of a finished run" in cli("report", tmp_path)[2]
