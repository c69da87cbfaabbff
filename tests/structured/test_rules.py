import itertools

import numpy as np
import pytest

from irltt.errors import InputError
from irltt.runtime.fingerprint import digest
from irltt.structured.rule_weights import learn_weights
from irltt.structured.rules import Rules
from irltt.structured.search import Moves

FIELDS = ["a", "b", "c"]
TOKENS = "Ada , pp . 12".split()


def numbers(*taggings):
    return np.array([[FIELDS.index(tag) for tag in tags] for tags in taggings])


@pytest.mark.parametrize(
    ("rule", "counts"),
    [
        ({"match": r"^\S+", "field": "a"}, {"abbbb": 0, "bbbbb": 1}),
        ({"match": r"pp \. \d+", "field": ["b", "c"]}, {"aabcb": 0, "aaaab": 2}),
        ({"match": r"(?i)p|PP", "field": "b"}, {"aabaa": 0, "aaaaa": 1}),
        ({"match": r"pp \. (?P<this>\d+)", "field": "b"}, {"aaaab": 0, "bbbba": 1}),
        ({"match": r"Ad|2", "field": "b"}, {"aaaaa": 0}),
        ({"continues": r"[.,]|Ada"}, {"aabbc": 0, "abbcc": 2}),
        ({"contiguous": ["a", "b"]}, {"aabbc": 0, "ababa": 3, "cacbc": 0}),
        ({"present": ["b", "c"]}, {"aaaac": 0, "aaabc": 0, "aaaaa": 1}),
        ({"at_most_one": FIELDS}, {"aaaaa": 0, "aabbc": 2}),
        ({"order": ["a", ["b", "c"]]}, {"aabca": 0, "caabb": 1, "ccbbb": 0, "aaaaa": 0}),
        ({"longest": 2, "field": "a"}, {"aabbb": 0, "aabaa": 2}),
        ({"function": lambda tokens, tags: tags.count("c") * len(tokens)}, {"aaaaa": 0, "aaacc": 10}),
    ],
)
def test_each_kind_of_rule_counts_its_breaches_whatever_the_padding(rule, counts):
    rules, texts = Rules({"it": rule | {"weight": 3}}), [["x"] * 7, TOKENS]
    for padding in ("aa", "bc"):
        rows, tags = np.ones(len(counts), dtype=int), numbers(*(tags + padding for tags in counts))
        assert rules.counter(texts, FIELDS)(rows, tags)[:, 0].tolist() == list(counts.values())
        assert rules.reward(texts, FIELDS, rules.weights)(rows, tags).tolist() == [-3 * n for n in counts.values()]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"match": "x"}, "match needs a field"),
        ({"present": "a", "field": "a"}, "present takes no field"),
        ({"macth": "x"}, "did you mean 'match'"),
        ({"match": "x", "present": "a"}, "exactly one of"),
        ({"match": "(", "field": "a"}, "is no regular expression"),
        ({"present": "a", "weight": "heavy"}, "weight: input should be a valid number"),
        ({"present": "d"}, "unknown field in the rules 'd'"),
        ({"function": lambda *_: None}, "must return how often it is broken"),
    ],
)
def test_a_wrong_rule_is_named(rule, message):
    with pytest.raises(InputError, match=message):
        Rules({"it": rule}).counter([TOKENS], FIELDS)(np.zeros(1, dtype=int), numbers("aaaaa"))


def test_rules_that_differ_have_different_fingerprints():
    rules = [{"match": "x", "field": "a"}, {"match": "(?i)x", "field": "a"}, {"present": "a"}, {"contiguous": "a"}]
    rules += [{"present": "a", "weight": 2}, {"function": numbers}, {"function": test_a_wrong_rule_is_named}]
    assert len({digest(Rules({"it": rule}).options) for rule in rules}) == len(rules)


def test_planted_weights_are_recovered_from_samples_of_their_reward():
    rules = Rules({"cue": {"match": "x", "field": "a", "weight": 10}, "link": {"continues": r"\S+", "weight": 0.3}})
    tokens, planted, rng = "x y x y".split(), np.array([1.0, 2.0]), np.random.default_rng(0)
    every = np.array(list(itertools.product(range(3), repeat=4)))
    odds = np.exp(rules.reward([tokens], FIELDS, planted)(np.zeros(81, dtype=int), every))
    gold = every[rng.choice(81, size=400, p=odds / odds.sum())]
    learned = learn_weights(
        rules, [tokens] * 400, FIELDS, gold, Moves(np.full(400, 4), 3, rng), updates=80, temperature=1
    )
    assert learned == pytest.approx(planted, rel=0.15)
