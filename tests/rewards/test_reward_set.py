import functools
import math

import numpy as np
import pytest
import torch
from helpers import table

from irltt.errors import InputError
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.rewards.specs import resolve_rewards
from irltt.tables.example import Example

NAN = math.nan
TEXT = "Ada was born in 1815"
ADA = Example("ada", table(name="Ada", born="1815"), [TEXT], extra={"worth": 3})
BO = Example("bo", table(name="Bo"))
COMPLETIONS = [
    Completion(ADA, TEXT, [5], "p", [TEXT]),
    Completion(ADA, "", [], "p", [TEXT]),
    Completion(BO, "Bo", [6], "q", []),
]


def score(specs):
    return RewardSet(resolve_rewards(specs), ["worth"]).raw(COMPLETIONS)


def test_the_built_in_rewards_score_an_empty_text_and_skip_a_missing_reference():
    expected = torch.tensor([[1, 1, 1], [0, 0, 0], [1, 1, NAN]], dtype=torch.float64)
    torch.testing.assert_close(score(["recall", "repetition", "bleu"]), expected, equal_nan=True)


@pytest.mark.parametrize(("options", "expected"), [({}, [1, 1, 1]), ({"strict": True}, [1, 0.5, 0.5])])
def test_strict_recall_counts_only_values_spelt_as_in_the_table(options, expected):
    person = table(name="Ada Byron", born="10 December 1815")
    texts = ["Ada Byron, 10 December 1815", "ada Byron, 10 December 1815", "Ada Byron, December 10, 1815"]
    assert resolve_rewards([{"recall": options}])["recall"](texts, [person] * 3) == expected


def test_a_callable_gets_what_it_names_and_may_return_arrays():
    rewards = {
        "worth": lambda worth, **kwargs: worth,
        "size": lambda completions: np.array([len(text) for text in completions]),
        "ids": lambda completion_ids, prompts, tables, references: torch.tensor([sum(ids) for ids in completion_ids]),
    }
    assert score(rewards).nan_to_num(-1).tolist() == [[3, 20, 5], [3, 0, 0], [-1, 2, 6]]


def test_a_reward_that_needs_references_sees_only_texts_that_have_them():
    def first_reference(references):
        return [len(given[0]) for given in references]

    first_reference.needs_references = True
    assert score(first_reference)[:, 0].nan_to_num(-1).tolist() == [20, 20, -1]


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda **_: [0, 0, NAN], "returned NaN for table 'bo'"),
        (lambda **_: [math.inf, 0, 0], "returned inf for table 'ada'"),
        (lambda **_: [0, "1", 0], "returned '1'"),
        (lambda **_: [0.5], "returned the wrong length: 1 values for 3 texts"),
        (lambda **_: 0.5, "returned 0.5; return a list"),
        (lambda texts: [], "missing a required argument: 'texts'"),
    ],
)
def test_a_bad_reward_is_named_with_its_fault(reward, message):
    with pytest.raises(InputError, match=f"reward 'mine': {message}"):
        score({"mine": reward})


def test_rewards_come_from_files_and_modules(tmp_path):
    (tmp_path / "mine.py").write_text("def short(completions):\n    return [7] * len(completions)\n")
    rewards = resolve_rewards(["mine.py:short", {"root": "math:sqrt"}, functools.partial(pow, 2)], tmp_path)
    assert list(rewards) == ["short", "root", "pow"]
    assert rewards["short"](["a"]) == [7]


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["recal"], "unknown reward 'recal'; did you mean 'recall'"),
        (["bleu", "bleu"], "two rewards are named 'bleu'"),
        (["nowhere.py:f"], "reward 'nowhere.py:f': cannot be imported"),
        (["math:nothing"], "unknown function 'nothing'"),
        ([{"perplexity": {"modle": "x"}}], "did you mean 'model'"),
        ([{"reconstruction": {"slots": "name"}}], "reward 'reconstruction': slots: "),
        ([{"recall": {"strict": "exactly"}}], "reward 'recall': strict: "),
        ([3], "must be a name or a callable"),
    ],
)
def test_a_bad_list_of_rewards_is_refused(specs, message):
    with pytest.raises(InputError, match=message):
        resolve_rewards(specs)


def test_eq_9_maps_the_extremes_to_0_and_1():
    def fluency():
        pass

    fluency.needs_scaling = True
    rewards = RewardSet(resolve_rewards([fluency, "recall"]))
    rewards.calibrate(torch.tensor([[-20.0, 0], [-120, 0], [NAN, 0]]), rewards.uncalibrated)
    raw = torch.tensor([[-20.0, 2], [-45, 2], [-120, 2], [-900, 2]])
    assert rewards.scaled(raw).tolist() == [[1, 2], [0.75, 2], [0, 2], [0, 2]]
