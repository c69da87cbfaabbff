import json
import re
import socket

import evaluate
import pytest
import sacrebleu
from helpers import python, towns

from irltt import load_metric, load_tables
from irltt.metrics.parent import parent_f
from irltt.metrics.protocols import Scoresheet
from irltt.metrics.system import score_system
from irltt.rewards.perplexity import Perplexity


@pytest.mark.parametrize(("system", "bleu"), [("tgen", 65.93), ("slug", 66.19), ("tuda", 56.57)])
def test_e2e_gives_the_official_scores(cli, data, system, bleu):
    words = [data / "e2e/testset_w_refs.csv", "--predictions", data / f"e2e/system_outputs/{system}.tsv"]
    assert json.loads(cli("evaluate", *words, "--protocol", "e2e", "--json")[1])["bleu"] == pytest.approx(
        bleu, abs=0.01
    )


def test_webnlg_gives_the_published_scores(cli, data):
    folder = data / "webnlg2017"
    words = [folder / "test", "--predictions", folder / "system_outputs/webnlg-all-t5-small.txt", "--by-category"]
    scores = json.loads(cli("evaluate", *words, "--protocol", "webnlg", "--json")[1])
    seen, unseen = scores["categories"]["seen"], scores["categories"]["unseen"]
    assert [scores["bleu"], seen["bleu"], unseen["bleu"]] == pytest.approx([56.34, 65.05, 45.37], abs=0.01)
    assert (seen["tables"], len(scores["categories"])) == (971, 2 + 15)


def split_at_non_words(text):
    return re.sub(r"(\W)", r" \1 ", text)


@pytest.mark.parametrize("rows", [range(12), [0, 0, 5, 7, 7, 7]], ids=["all", "a resample"])
@pytest.mark.parametrize("protocol", ["e2e", "webnlg"])
def test_corpus_bleu_is_sacrebleus(protocol, rows):
    examples = towns(12)
    texts = [example.references[0].upper().replace(" IS ", " isn't, ")[:-20] for example in examples]
    for index, example in enumerate(examples):
        example.references += [example.references[0][start:] for start in (9, 30, 20)[: index % 4]]
    chosen = [texts[row] for row in rows]
    if protocol == "e2e":
        streams = zip(*([*examples[row].references, None, None, None][:4] for row in rows), strict=True)
        expected = sacrebleu.BLEU(lowercase=True).corpus_score(chosen, list(streams))
    else:
        streams = zip(*(map(split_at_non_words, [*examples[row].references, "", ""][:3]) for row in rows), strict=True)
        bleu = sacrebleu.BLEU(lowercase=True, tokenize="none")
        expected = bleu.corpus_score(list(map(split_at_non_words, chosen)), list(streams))
    assert 0 < Scoresheet(texts, examples, protocol).figures(list(rows))["bleu"] == expected.score < 100


def test_the_metrics_import_neither_torch_nor_the_rewards():
    program = "import sys, irltt.metrics.{}; print('torch' in sys.modules, 'irltt.rewards' in sys.modules)"
    assert python("-c", program.format("system")).stdout.split() == ["False", "False"]
    assert python("-c", program.format("perplexity")).stdout.split() == ["True", "False"]


def test_combined_modules_keep_their_names():
    both = evaluate.combine([load_metric("e2e"), load_metric("paper")])
    scores = both.compute(predictions=["a b c d"], references=["A b c d"])
    assert (scores["e2e_bleu"], scores["paper_bleu"]) == (pytest.approx(100), 0)


def test_parent_gives_its_authors_values(data):
    oracle = json.loads((data / "oracles/parent.json").read_text())
    entries = [value for _, value in oracle["table"]]
    scores = [parent_f(text, oracle["reference"], entries, oracle["lambda_weight"]) for text in oracle["predictions"]]
    assert scores == pytest.approx(oracle["f_scores"], abs=0.001)


def test_the_bootstrap_is_paired_and_as_wide_as_theory_says():
    examples = towns(200)
    texts = [example.references[0] if index % 2 else "" for index, example in enumerate(examples)]
    ours, silent = Scoresheet(texts, examples), Scoresheet([""] * 200, examples)
    assert ours.against(ours, resamples=20)["recall"] == {"baseline": 0.5, "difference": 0, "low": 0, "high": 0}
    interval, half_width = ours.against(silent)["recall"], 1.96 * 0.5 / 200**0.5
    assert [interval["low"], interval["high"]] == pytest.approx([0.5 - half_width, 0.5 + half_width], abs=0.01)


@pytest.mark.parametrize("name", ["paper", "e2e", "webnlg", "parent"])
def test_an_evaluate_module_loads_without_a_network_and_agrees(name, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address) or 1 / 0)
    examples = towns(4)
    texts = [example.references[0].rpartition(". ")[0] for example in examples]
    references = [example.references for example in examples]
    scores = load_metric(name).compute(predictions=texts, references=references, tables=load_tables(examples))
    assert scores == (
        score_system(texts, examples, metrics=[name]) if name == "parent" else score_system(texts, examples, name)
    )
    assert 0 < scores.get("parent", scores["bleu"]) < 100
    assert attempts == []


def test_modules_work_without_tables_and_with_another_language_model():
    assert load_metric("e2e").compute(predictions=["a b c d"], references=["A b c d"])["bleu"] == pytest.approx(100)
    scores = load_metric("perplexity").compute(predictions=["He is a poet."], language_model="distilbert/distilgpt2")
    assert scores["perplexity"] == pytest.approx(-Perplexity("distilbert/distilgpt2")(["He is a poet."])[0])
