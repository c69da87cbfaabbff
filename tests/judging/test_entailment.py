"""The entailment model's mechanics, with a tiny DeBERTa and a real tokenizer."""

import math

import pytest
import torch
from helpers import tiny_judge

from irltt import InputError
from irltt.faithfulness.judging.entailment import Entailment, Question, shared_entailment

PAIRS = [("Alby is a town in the North Province. " * size, "Alby is a town.") for size in (1, 9, 3)]
PAIRS += [pair[::-1] for pair in PAIRS[1:]]  # of the same lengths, so that they share their attention's batch


def asked(entailment, monkeypatch):
    """Record each pair that reaches the model."""
    pairs, logits = [], entailment.logits
    monkeypatch.setattr(entailment, "logits", lambda new: pairs.extend(new) or logits(new))
    return pairs


def test_the_fast_path_gives_the_models_own_logits(tmp_path):
    entailment = Entailment(tiny_judge(tmp_path))
    alone = [entailment.model(**entailment.tokenizer(*pair, return_tensors="pt")).logits[0] for pair in PAIRS]
    assert entailment._fast_path
    torch.testing.assert_close(torch.stack(entailment.logits(PAIRS)), torch.stack(alone), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("labels", "says", "log_odds", "contradiction"),
    [
        (("CONTRADICTION", "NEUTRAL", "ENTAILMENT"), "ENTAILMENT", 6 - math.log(2), 0.002),
        (("contradiction", "entailment", "neutral"), "contradiction", -math.log(1 + math.exp(6)), 0.995),
        (("not_entailment", "entailment"), "not_entailment", -6, 0),
    ],
)
def test_labels_are_found_by_their_names(tmp_path, labels, says, log_odds, contradiction):
    [answer] = Entailment(tiny_judge(tmp_path, says, labels)).ask([Question(("A.",), "B.")])
    assert answer == pytest.approx((log_odds, contradiction), abs=1e-3)


@pytest.mark.parametrize("labels", [("negative", "positive"), ("LABEL_0", "LABEL_1", "LABEL_2")])
def test_a_model_that_is_not_for_entailment_is_refused(tmp_path, labels):
    with pytest.raises(InputError, match=r"has no label for entailment among .*choose an NLI model"):
        Entailment(tiny_judge(tmp_path, labels[0], labels))


def test_a_long_premise_is_read_in_windows_and_the_relevant_part_first(tmp_path, monkeypatch):
    entailment = Entailment(tiny_judge(tmp_path, "neutral", window=96))
    pairs = asked(entailment, monkeypatch)
    premise = (*(f"Its size {number} is big." for number in range(200)), "Its river is the Wye.")
    entailment.ask([Question(premise, "The river is the Wye.", "This is about Alby.")])
    assert pairs[0][0].endswith("Its river is the Wye.")
    assert len(pairs) > 1
    assert all(premise.startswith("This is about Alby. ") for premise, _ in pairs)
    assert all(len(entailment.tokenizer(*pair)["input_ids"]) <= 96 for pair in pairs)


@pytest.mark.parametrize("separator", [" ", ""])
def test_no_word_of_a_long_hypothesis_is_dropped(tmp_path, monkeypatch, separator):
    entailment = Entailment(tiny_judge(tmp_path, "entailment", window=96))
    pairs, hypothesis = asked(entailment, monkeypatch), separator.join(map(str, range(1000, 1100)))
    entailment.ask([Question(("Alby is a town.",), hypothesis)])
    assert separator.join(piece for _, piece in pairs) == hypothesis
    assert all(len(entailment.tokenizer(*pair)["input_ids"]) <= 96 for pair in pairs)


def test_a_special_token_in_a_text_is_text(tmp_path):
    assert Entailment(tiny_judge(tmp_path)).tokenizer("Was <s>£50</s>.", "B.")["input_ids"].count(1) == 2


def test_a_question_reaches_the_model_once(tmp_path, monkeypatch):
    entailment = Entailment(tiny_judge(tmp_path))
    pairs, question = asked(entailment, monkeypatch), Question(("A.",), "B.")
    assert entailment.ask([question, question]) == entailment.ask([question]) * 2
    assert pairs == [("A.", "B.")]


def test_a_model_in_use_is_shared_unless_its_options_differ(tmp_path):
    first = shared_entailment(name := tiny_judge(tmp_path), None, "float32", None)
    assert shared_entailment(name, None, "float32", None) is first
    assert shared_entailment(name, None, "bfloat16", None).model.dtype == torch.bfloat16
