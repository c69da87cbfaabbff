"""With the real GPT-2 and the real question-answering model."""

import math

import pytest
import torch
from helpers import table

from irltt.packed.paths import causal_path, is_distilbert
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


def test_the_plain_paths_give_the_same_scores(perplexity, reconstruction, monkeypatch):
    texts = [TEXT, TEXT.replace("Volda", "Oslo, and lives in Volda"), "Ørjan Nyland is"]
    pairs = [(question, text) for text in texts for question in ("Who?", "Where was he born?")]
    assert causal_path(perplexity.model)
    assert is_distilbert(reconstruction.model)
    windows = reconstruction.tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")

    @torch.no_grad()
    def results():
        logits = reconstruction._span_logits(windows)[windows.attention_mask == 1]
        return perplexity(texts), reconstruction.answer(pairs), logits

    fast = results()
    monkeypatch.setattr("irltt.packed.paths._accept", lambda *_: False)
    plain = results()
    assert fast[0] == pytest.approx(plain[0], rel=1e-4)
    assert fast[1] == plain[1]
    torch.testing.assert_close(fast[2], plain[2], atol=1e-4, rtol=1e-4)


def test_only_questions_that_could_score_are_asked_and_each_once(reconstruction, monkeypatch):
    asked, real = [], reconstruction._span_logits
    monkeypatch.setattr(reconstruction, "_span_logits", lambda batch: asked.append(len(batch.encodings)) or real(batch))
    slots = table(**{"Name_ID": "ØRJAN Smith", "place of birth": "Vólda", "place of death": "Oslo"})
    assert reconstruction([TEXT, TEXT], [slots, slots]) == [0.5, 0.5]
    assert asked == [2]


def test_a_pass_holds_a_budget_of_tokens_or_batch_size_items(perplexity, monkeypatch):
    tokens = {"a": 600, "b": 300, "c": 212, "d": 1, "e": 1}
    assert list(map("".join, perplexity.batches("abcde", tokens.get))) == ["a", "bc", "de"]
    monkeypatch.setattr(perplexity, "batch_size", 3)
    assert list(map("".join, perplexity.batches("abcde", tokens.get))) == ["abc", "de"]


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
