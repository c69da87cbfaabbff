import json
import math
import random

import pytest

from irltt.metrics.overlap import repetition, rouge_l, sentence_bleu
from irltt.sheets.sheet import read_examples


def test_each_text_gets_the_scores_of_the_oracle(data):
    examples = read_examples(data / "wikiperson/test_half_P.pkl")
    lines = (data / "oracles/wikiperson_test_half.jsonl").read_text(encoding="utf-8").splitlines()
    for example, oracle in zip(examples, map(json.loads, lines), strict=True):
        assert 100 * sentence_bleu(oracle["text"], example.references) == pytest.approx(oracle["bleu"], abs=0.01)
        assert 100 * rouge_l(oracle["text"], example.references) == pytest.approx(oracle["rouge_l"], abs=0.01)


def test_bleu_by_hand():
    assert sentence_bleu("a b c d x", ["a b c d e f"]) == pytest.approx(
        (4 / 5 * 3 / 4 * 2 / 3 / 2) ** 0.25 * math.exp(-0.2)
    )
    assert sentence_bleu("a b c d e", ["a b c d", "x b c d e y"]) == 1  # the shorter of two equally close lengths
    assert sentence_bleu("a b c x d", ["a b c d"]) == 0


def test_rouge_agrees_with_the_plain_table():
    rng = random.Random(0)
    for _ in range(100):
        text, reference = (["a", *rng.choices("abcd", k=rng.randrange(70))] for _ in range(2))
        row = [0] * (len(reference) + 1)
        for word in text:
            above = row[:]
            for j, other in enumerate(reference):
                row[j + 1] = above[j] + 1 if word == other else max(row[j], above[j + 1])
        precision, recall = row[-1] / len(text), row[-1] / len(reference)
        expected = 2.44 * precision * recall / (recall + 1.44 * precision)
        assert rouge_l(" ".join(text), [" ".join(reference)]) == pytest.approx(expected)


@pytest.mark.parametrize(("text", "score"), [("a b c a b c", 0.75), ("a b c d", 1), ("a", 1), ("", 0)])
def test_repetition_is_the_share_of_distinct_trigrams(text, score):
    assert repetition(text) == score
