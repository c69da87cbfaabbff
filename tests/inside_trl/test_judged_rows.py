"""Choices, labels and ratings in the data set of TRL's own trainer."""

import pytest
import trl
from chatting import chat_model, length, say
from datasets import Dataset

from irltt import LearnedReward

SETTINGS = {"max_completion_length": 6, "num_generations": 4, "use_cpu": True, "bf16": False, "max_steps": 2}
SHORT, LONG = say("assistant", "Alby."), say("assistant", "It may well be Alby, I think.")
KINDS = {
    "choice": lambda n: {"chosen": SHORT, "rejected": LONG},
    "label": lambda n: {"completion": [SHORT, LONG][n % 2], "label": n % 2 == 0},
    "rating": lambda n: {"completion": [SHORT, LONG][n % 2], "rating": [5, 2][n % 2]},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


def rows(cells):
    return Dataset.from_list([{"prompt": say("user", f"Name town {n}.")} | cells(n) for n in range(8)])


@pytest.mark.parametrize(("kind", "is_streamed"), [*((kind, False) for kind in KINDS), ("choice", True)])
def test_they_teach_the_weights_and_a_resume_keeps_them(model, tmp_path, kind, is_streamed):
    def trained(resume):
        reward, data = LearnedReward([length]), rows(KINDS[kind])
        args = trl.GRPOConfig(tmp_path, save_steps=1, **SETTINGS)
        trl.GRPOTrainer(model, reward, args, data.to_iterable_dataset() if is_streamed else data).train(resume)
        return reward

    reward = trained(None)
    assert reward.weights["length"] < 0
    assert f"learner had 8 {kind}s" in (tmp_path / "README.md").read_text()
    assert trained(str(tmp_path / "checkpoint-1")).weights == reward.weights


@pytest.mark.parametrize(("labels", "demonstrations"), [([True, False], 4), ([1, 0], 8)])
def test_a_demonstration_that_is_labelled_false_is_none(model, tmp_path, labels, demonstrations):
    reward = LearnedReward([length], demonstration_column="ideal")
    data = rows(lambda n: {"ideal": [SHORT, LONG][n % 2], "label": labels[n % 2]})
    trl.GRPOTrainer(model, reward, trl.GRPOConfig(tmp_path, **SETTINGS | {"max_steps": 6}), data).train()
    assert reward.evidence["demonstrations"] == demonstrations
