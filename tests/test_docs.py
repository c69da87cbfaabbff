"""The documents' own code, run on a small file. A tiny model stands in for flan-t5-small."""

import csv
import json
import re
import runpy
import shlex

import pytest
import yaml
from chatting import chat_model
from helpers import LUKEWARM, ROOT, tiny_judge, tiny_policy

import irltt
from irltt import PromptFormat, structured
from irltt.cli.arguments import make_parser
from irltt.recipe.schema import load_recipe

PAGES = [
    page
    for name in ("*", "docs/*", "recipes/*/*", "benchmarks/**/*", "model_cards/README")
    for page in sorted(ROOT.glob(f"{name}.md"))
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = tiny_policy("t5")
    policy.model.save_pretrained("google/flan-t5-small")
    policy.tokenizer.save_pretrained("google/flan-t5-small")
    rows = [f"{i},Lamp {i},oak,{i}.50,B4,3.20," + f"Lamp {i} is of oak." * (i < 9) for i in range(10)]
    for name in ("people.csv", "products.csv"):
        (tmp_path / name).write_text("\n".join(["id,name,material,price,shelf,cost,description", *rows]))
    return tmp_path


def test_the_readmes_code_runs(folder, capsys):
    exec(blocks("README.md", "python")[0], {})
    weights, result = map(eval, capsys.readouterr().out.splitlines())
    assert (list(weights), list(result)) == (["recall", "concision"], ["text", "missing", "unsupported", "problems"])


def test_the_training_pages_template_parses():
    assert PromptFormat.of(yaml.safe_load(blocks("docs/training.md", "yaml")[0])["prompt_format"]).end_token


def test_each_kind_of_part_is_added_as_the_architecture_page_shows(folder, capsys):
    exec("\n".join(blocks("docs/architecture.md", "python")), {})
    weights = eval(capsys.readouterr().out.splitlines()[0])
    assert list(weights) == ["recall", "ends_with_a_stop"]
    assert weights["recall"] != 0.5
    assert (folder / "out/line/model.safetensors").is_file()


def test_the_page_on_learning_fits_a_reward(folder, capsys):
    exec(blocks("docs/learning.md", "python")[0], {})
    short, long = eval(capsys.readouterr().out)
    assert short > long


def test_the_page_on_trl_runs(folder, capsys):
    chat_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    exec("\n".join(blocks("docs/trl.md", "python")), {})
    weights = [eval(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{'length'")]
    assert [own["length"] < 0 for own in weights] == [True, True]


def test_the_guides_commands_fill_in_a_csv(folder, cli, monkeypatch):
    for name in ("_SURE_SUPPORT", "_SURE_COVERAGE"):
        monkeypatch.setattr(f"irltt.generation.contest.{name}", 0)
    tiny_judge("judge", "entailment", logit=LUKEWARM)
    judged = ["--scoring.judge", "judge", "--ignore-columns", "cost", "--max_completion_length", 24]
    shorter = {"few_descriptions": [*judged, "--stages.mle.swapped_copies", 8], "your_data": []}
    for command in blocks("docs/your-data.md", "sh"):
        words = shlex.split(command.replace("--judge", "--judge judge"))[1:]
        if words[1] == "no_descriptions":  # a model with random weights writes nothing to train on
            assert cli(*words, *judged, "--model", "google/flan-t5-small", "--dry-run")[0] == 0
        else:
            assert cli(*words, *(["--max_steps", 1, *shorter[words[1]]] if words[0] == "train" else []))[0] == 0
    for name in ("runs/products/described.csv", "runs/second/described.csv", "described.csv"):
        with (folder / name).open(newline="") as file:
            rows = list(csv.DictReader(file))
        assert (rows[0]["description"], rows[0]["missing"]) == ("Lamp 0 is of oak.", "price: 0.50; shelf: B4")
        assert (rows[9]["problems"], "9.50" in rows[9]["description"]) == ("template", True)
    assert "3.20" not in (folder / "runs/products/report.html").read_text()


@pytest.mark.parametrize("path", sorted(ROOT.glob("recipes/*/README.md")), ids=lambda path: path.parent.name)
def test_the_tables_of_results_are_those_of_the_results_files(path):
    page = path.read_text(encoding="utf-8")
    emptied = re.sub(r"(-->\n)(\|.*\n)*", r"\1", page)
    assert runpy.run_path(str(ROOT / "recipes/results_page.py"))["filled"](emptied) == page != emptied


def test_the_judges_page_gives_what_it_says(capsys):
    [code] = blocks("docs/judge.md", "python")
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_the_code_for_energy_networks_runs(folder, cli, capsys):
    (folder / "notes.txt").write_text("Ada Lovelace, 1843.\nAlan Turing, 1936.\n")
    rules, recipe = blocks("docs/structured.md", "yaml")
    (folder / "rules.yaml").write_text(rules)
    (folder / "mine.yaml").write_text(recipe)
    for command in blocks("docs/structured.md", "sh")[0].splitlines():
        status, out, _ = cli(*shlex.split(command)[1:])
        assert status == 0
    assert json.loads(out.splitlines()[0])["fields"] == {"author": ["Ada Lovelace,"], "date": ["1843."]}
    exec(blocks("docs/structured.md", "python")[0], {})
    assert eval(capsys.readouterr().out) == {"author": ["Alan Turing,"], "date": ["1950."]}


def test_the_references_name_every_command_and_every_public_name():
    commands, api = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("commands.md", "api.md"))
    [choices] = (action.choices for action in make_parser()._actions if action.choices)
    assert [name for name in choices if f"`{name} " not in commands] == []
    assert [name for name in (*irltt.__all__, *structured.__all__) if f"`{name}" not in api] == []


def test_the_example_recipe_parses(tmp_path):
    (tmp_path / "a.yaml").write_text(blocks("docs/recipes.md", "yaml")[0])
    assert [stage.start for stage in load_recipe(str(tmp_path / "a.yaml")).stages] == [None, "mle", "mle"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
