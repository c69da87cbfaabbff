"""What lives with the recipes: the shape language and the baselines."""

import collections
import importlib
import itertools
import json
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT

from irltt.structured import Programs
from irltt.structured.search import Moves
from irltt.structured.task import Batch


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "recipes/structured")
    return importlib.import_module


def test_the_grammar_has_396_shapes(module):
    language = module("shapes").language
    kinds = collections.Counter(token.partition("(")[0] for token in language.tokens[:-3])
    assert (kinds, kinds.total()) == ({"circle": 91, "square": 169, "triangle": 136}, 396)


def test_programs_draw_what_they_say(module):
    language = module("shapes").language
    a, b, c = "square(16,16,12)", "square(24,16,12)", "circle(40,40,8)"  # 18 by 18, with 10 columns in common
    areas = {
        (a, b, "union", c, "union"): 26 * 18 + 197,
        (a, b, "intersection", c, "difference"): 10 * 18,
        (c, a, b, "difference", "union"): 8 * 18 + 197,
        (a, b, c, "union", "difference"): 8 * 18,
        (a, "union", b, c, "union"): 0,
        (a, b, c, a, "union"): 0,
    }
    programs = np.array([[language.tokens.index(token) for token in program] for program in areas])
    assert language.draw(programs).sum((1, 2)).tolist() == list(areas.values())

    task = Programs(language)
    items = task.read([{"image": language.draw(programs)[0]}])
    config = task.new_network(items, {}).config
    rewards = task.reward(Batch(task.encode(items, config)), config)(np.zeros(6, dtype=int), programs)
    assert rewards.tolist() == [area / (26 * 18 + 197) for area in areas.values()]
    examples = task.read(language.examples(20, seed=0))
    assert task.score(examples, [item.gold for item in examples]) == 100


def test_the_shapes_recipe_trains_a_model_that_reads_a_users_image(cli, tmp_path):
    run, file = tmp_path / "run", tmp_path / "images.jsonl"
    assert (
        cli("train", "structured/shapes_sgspen", "--output_dir", run, "--data.synthetic", 20, "--max_steps", 1)[0] == 0
    )
    file.write_text(json.dumps({"id": "half", "image": ["#" * 32 + "." * 32] * 64}))
    result = json.loads(cli("predict", run, file)[1])
    assert (result["id"], len(result["program"])) == ("half", 5)
    file.write_text(json.dumps({"image": [[0, 1]]}))
    assert "its image is [1, 2], and the model's are [64, 64]" in cli("predict", run, file)[2]


def test_beam_search_climbs_to_the_best_output(module):
    best = np.array([[0, 1, 2], [2, 2, 1]])
    moves = Moves(np.array([3, 3]), 3, np.random.default_rng(0))
    outputs, _ = module("beam")._climb(lambda rows, tried: (tried == best[rows]).sum(1) * 1.0, moves)
    assert outputs.tolist() == best.tolist()


@pytest.fixture
def cora(tmp_path):
    lines = ["A . Bee", "C . Dee ( 1999 ) .", "Eff , G . 1990 ."]
    (tmp_path / "unlabeled.txt").write_text("\n".join(lines))
    for name in ("dev", "test"):
        (tmp_path / f"{name}.tsv").write_text(f"{name[0].upper()}\tauthor\n.\tauthor\n1999\tdate\n")
    return tmp_path


def test_the_crfs_marginals_are_those_of_all_sequences(module, cora):
    bench = module("comparing").Bench("citations_rules.yaml", str(cora))
    crf, batch = module("citation_baselines").ChainCrf(bench), Batch(bench.splits["train"][::-1])
    torch.manual_seed(0)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    row, fields = batch.sizes.argmin(), len(crf.fields)
    every, scores = torch.tensor(list(itertools.product(range(fields), repeat=3))), crf.unary(batch.inputs[0])[row]
    odds = (scores[range(3), every].sum(1) + crf.pairs[every[:, :-1], every[:, 1:]].sum(1)).softmax(0)
    torch.testing.assert_close(crf.marginals(batch)[row, :3], torch.einsum("n,nvk->vk", odds, torch.eye(fields)[every]))


@pytest.mark.parametrize("method", ["pg_average", "pg_linear", "mmrn", "ge"])
def test_a_baseline_learns_the_rules(method, module, cora, monkeypatch):
    comparing, output = module("comparing"), cora / "results.json"
    monkeypatch.setattr(comparing, "clock", itertools.count().__next__)  # a second a step
    words = [method, "--seconds", "60", "--learning_rate", "0.03", "--data_dir", str(cora), "--output", str(output)]
    monkeypatch.setattr(sys, "argv", ["baselines", *words])
    comparing.main("citations_rules.yaml", "", module("citation_baselines").METHODS)
    assert json.loads(output.read_text())["stages"][method]["test"]["reward"] > -30  # untrained, about -120
