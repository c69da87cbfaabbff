"""With the real GPT-2 and the real question-answering model."""

import math

import pytest
import torch
from helpers import table

from irltt.rewards.perplexity import Perplexity
from irltt.rewards.reconstruction import Reconstruction, answer_overlap

TEXT = "Ørjan Nyland is a goalkeeper from Norway. He was born in Volda."


@pytest.fixture(scope="module")
def perplexity():
    return Perplexity()


@pytest.fixture(scope="module")
def reconstruction():
    return Reconstruction(questions={"Job": "What position does he play?"})


def test_perplexity_is_the_models_own_whatever_the_batch(perplexity):
    texts = [TEXT, "born born of the the Volda", "Hi", TEXT]
    for text, score in zip(texts, perplexity(texts), strict=True):
        ids = perplexity.tokenizer("<|endoftext|>" + text, return_tensors="pt").input_ids
        with torch.no_grad():
            assert score == pytest.approx(-math.exp(perplexity.model(ids, labels=ids).loss), rel=1e-3)


def test_an_empty_text_gets_the_perplexity_of_a_blind_guess(perplexity):
    assert perplexity([""]) == [-50257]


def test_a_text_beyond_the_context_is_scored_whole(perplexity, monkeypatch):
    monkeypatch.setattr(perplexity.model.config, "n_positions", 8)
    ids = perplexity.tokenizer("<|endoftext|>" + TEXT, return_tensors="pt").input_ids
    with torch.no_grad():
        logits = torch.cat([perplexity.model(window).logits[0] for window in ids[:, :-1].split(8, dim=1)])
    assert len(logits) > 16
    assert perplexity([TEXT]) == pytest.approx([-math.exp(torch.nn.functional.cross_entropy(logits, ids[0, 1:]))], 1e-3)


def test_reconstruction_rewards_values_in_their_right_roles(reconstruction):
    slots = table(**{"Name_ID": "Ørjan Nyland", "place of birth": "Volda", "place of death": "Oslo"})
    texts = [f"Ørjan Nyland was born in {a}. He died in {b}." for a, b in [("Volda", "Oslo"), ("Oslo", "Volda")]]
    right, swapped, empty = reconstruction([*texts, ""], [slots] * 3)
    assert 1 == right > swapped > empty == 0


def test_questions_are_the_users_the_papers_or_made_from_the_name(reconstruction):
    assert reconstruction.question("job") == "What position does he play?"
    assert reconstruction.question("name id") == "What is the name of the person in the description?"
    assert reconstruction.question("priceRange") == "What is the price range?"
    assert reconstruction([TEXT], [table(job=["striker", "Goalkeeper (football)"], birth_town="Volda")]) == [1]


def test_a_table_without_the_chosen_slots_gets_none(reconstruction, monkeypatch):
    monkeypatch.setattr(reconstruction, "slots", {"placeofbirth"})
    assert reconstruction([TEXT, TEXT], [table(job="poet"), table(place_of_birth="Volda", job="poet")]) == [None, 1]


def test_an_answer_is_found_past_the_first_window(reconstruction):
    assert reconstruction(["The weather was fine. " * 90 + TEXT], [table(place_of_birth="Volda")]) == [1]


@pytest.mark.parametrize(
    ("answer", "value", "score"),
    [("gdansk", "Gdańsk, Poland", 1), ("Duval", "William Duval (ice hockey)", 0.5), ("1", "1,500", 0.5), ("", "-", 0)],
)
def test_overlap(answer, value, score):
    assert answer_overlap(answer, value) == score
