"""`LearnedReward`, alone and inside TRL's real trainers."""

import json
import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import trl
from chatting import chat_model, chats, length, say, spaces
from grpo_user import run
from helpers import flat, logged, python, table, towns

from irltt import InputError, IRLConfig, IRLTrainer, LearnedReward, WeightLearner, WeightUpdate
from irltt.pretrained.saved import SavedReward


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


@pytest.mark.parametrize("kind", ["GRPO", "RLOO"])
def test_a_runs_mix_trains_what_its_rewards_do_with_those_weights(model, tmp_path, kind):
    settings = {"max_steps": 1, "max_completion_length": 6, "num_generations": 4, "use_cpu": True, "bf16": False}
    teacher = IRLTrainer(
        model,
        [length, spaces],
        IRLConfig(tmp_path, reward_directions={"length": -1, "spaces": -1}, **settings),
        chats(),
    )
    teacher.train()
    learned, rewards = LearnedReward.from_pretrained(tmp_path, reward_funcs=[spaces, length]), []
    assert (learned.weights, learned.evidence) == (teacher.reward_weights, teacher.evidence)
    for funcs, weights in (learned, None), ([length, spaces], list(learned.weights.values())):
        args = getattr(trl, f"{kind}Config")(tmp_path / "trl", reward_weights=weights, logging_steps=1, **settings)
        trainer = getattr(trl, f"{kind}Trainer")(model, funcs, args, chats())
        trainer.train()
        rewards.append([logged(trainer, key)[0] for key in ("reward", "grad_norm", "rewards/length/mean")])
    assert rewards[0] == pytest.approx(rewards[1], rel=1e-4)


@pytest.mark.parametrize("kind", ["GRPO", "RLOO"])
def test_it_learns_inside_the_trainer_and_resumes_from_its_checkpoint(model, tmp_path, kind):
    trainer, reward = run(model, tmp_path / "whole", kind)
    assert reward.weights["length"] < reward.evidence["intervals"]["length"][1] < 0
    assert SavedReward.load(str(tmp_path / "whole")).weights == reward.weights
    saved = LearnedReward.from_pretrained(tmp_path / "whole/checkpoint-2", [length, spaces]).weights
    assert logged(trainer, "rewards/length/weight")[1] == pytest.approx(saved["length"])
    assert saved != reward.weights

    shutil.copytree(tmp_path / "whole/checkpoint-2", tmp_path / "resumed/checkpoint-2")
    again, resumed = run(model, tmp_path / "resumed", kind, resume=True)
    assert (resumed.weights, resumed.evidence) == (reward.weights, reward.evidence)
    assert torch.equal(flat(again.model.parameters()), flat(trainer.model.parameters()))


def test_an_evaluation_tests_the_weights_and_teaches_nothing(model, tmp_path):
    trainer, reward = run(model, tmp_path, max_steps=2)
    before = json.dumps(reward.learner.state_dict())
    trainer.evaluate()
    assert json.dumps(reward.learner.state_dict()) == before
    assert logged(trainer, "eval_irl/expert_first")[0] > logged(trainer, "eval_irl/expert_first_uniform")[0]


def test_two_processes_learn_what_one_does_from_the_same_samples(model, tmp_path):
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2]
    python(*launch, Path(__file__).with_name("grpo_user.py"), model, tmp_path)
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2))
    alone = LearnedReward([length, spaces], demonstration_column="ideal", num_weight_samples=6)
    for one, other in zip(first["calls"], second["calls"], strict=True):
        assert one["prompts"][-1] == other["prompts"][0]
        alone(**{name: one[name] + other[name] for name in one})
    assert first["weights"] == second["weights"] == alone.weights == SavedReward.load(str(tmp_path)).weights
    assert alone.weights["length"] < 0


def test_built_in_rewards_come_back_by_name_and_read_a_column_of_tables(tmp_path):
    SavedReward({"recall": 2.0, "bleu": -1.0}, options={"recall": {"strict": True}}).save(tmp_path)
    reward, [town] = LearnedReward.from_pretrained(tmp_path), towns(1)
    batch = {"prompts": [say("user", "Go.")] * 2, "completions": [say("assistant", t) for t in (*town.references, "")]}
    assert reward(**batch, table=[town.table] * 2, references=[town.references] * 2) == [1, 0]
    with pytest.raises(InputError, match="'recall' reads tables; give the data set a column 'table'"):
        reward(**batch)


def test_while_it_learns_a_missing_score_neither_helps_nor_harms():
    def far(completions):
        return [1000 + len(text) if text else None for text in completions]

    reward = LearnedReward([far, "repetition"], demonstration_column="ideal")
    batch = {"prompts": ["Go."] * 4, "completions": ["abc", "abcde", "", "abcd"], "ideal": ["a"] * 4}
    totals = reward(**batch)
    assert totals[2] == pytest.approx(totals[3] - reward.weights["repetition"])
    assert LearnedReward([far], [2])(**batch) == [2006, 2010, None, 2008]


def size(completions):
    return [len(text) if text else math.nan for text in completions]


def batch_of(*texts, ideal="a", prompt="Go."):
    return {"prompts": [prompt] * len(texts), "completions": list(texts), "ideal": [ideal] * len(texts)}


def test_neither_a_shift_nor_a_reward_that_differs_by_rounding_changes_what_trl_gets():
    def shifted(completions):
        return [1e9 + len(text) for text in completions]

    def almost_one(completions):
        return [sum([1 / len(text)] * len(text)) for text in completions]

    batch = batch_of("abc", "abcdef", "abcdefghij")
    assert len(set(almost_one(batch["completions"]))) > 1
    plain, other = (LearnedReward(funcs, demonstration_column="ideal") for funcs in ([size], [shifted, almost_one]))
    assert torch.tensor(other(**batch)).tolist() == pytest.approx(plain(**batch), abs=1e-5)
    assert other.weights["almost_one"] == 0


def test_loaded_weights_treat_a_missing_score_as_they_were_learned(tmp_path):
    reward = LearnedReward([size, "repetition"], demonstration_column="ideal")
    reward(**batch_of("abc", "abcde"))
    reward.save_pretrained(tmp_path)
    totals = LearnedReward.from_pretrained(tmp_path, [size])(**batch_of("abc", "abcde", "", "abcd"))
    assert totals[2] == pytest.approx(totals[3] - reward.weights["repetition"])


def test_a_users_reward_is_not_replaced_by_a_built_in_one_of_its_name(tmp_path):
    LearnedReward([{"repetition": size}], [1]).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="'repetition', which is not built in"):
        LearnedReward.from_pretrained(tmp_path)


def test_a_target_holds_for_the_prompts_without_a_demonstration_too(caplog):
    reward = LearnedReward([size], demonstration_column="ideal", reward_targets={"size": 3})
    reward(**batch_of("a", "aaa", ideal=None))
    assert reward.weights["size"] == pytest.approx(1)
    reward(**batch_of("aa", "aaaa", prompt="Stay."))
    reward.inside_trl.end()
    assert reward.evidence["targets"]["size"]["reached"] == 2.5
    assert "under 8 demonstrations" in caplog.text


def test_it_takes_a_processor_and_an_evaluation_without_demonstrations(model, tmp_path, caplog):
    trainer, reward = run(model, tmp_path, max_steps=1)
    trainer.evaluate(chats(answers="ideal").remove_columns("ideal"))
    assert logged(trainer, "eval_rewards/length/mean")
    trainer.processing_class = SimpleNamespace(tokenizer=trainer.processing_class)
    reward(prompts=[say("user", "Go.")], completions=[say("assistant", "No.")], ideal=["So long. " * 99], level=[0])
    assert "longer than max_completion_length" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "has no weights; give it demonstration_column"),
        ({"demonstration_column": "completion"}, "TRL passes no reward the column 'completion'"),
        ({"demonstration_column": "idael"}, "did you mean 'ideal'"),
        ({"demonstration_column": "ideal", "reward_targets": {"lenght": 1}}, "did you mean 'length'"),
        ({"reward_weights": [1, 2]}, "has 2 weights for the 1 rewards"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        LearnedReward([length], **settings)(prompts=["Go."], completions=[say("assistant", "No.")], ideal=["Yes."])


def test_a_reward_of_the_run_that_is_not_passed_is_named(tmp_path):
    SavedReward({"length": 1.0}).save(tmp_path)
    with pytest.raises(InputError, match="'length', which is not built in; pass it in reward_funcs"):
        LearnedReward.from_pretrained(tmp_path)


def test_irltt_does_not_import_trl():
    python("-c", "import sys; from irltt import IRLTrainer, LearnedReward; assert 'trl' not in sys.modules")


class Counting(WeightLearner):
    """Adds each reward's gap to its weight, and remembers how often it has."""

    updates = 0

    def update(self, weights, scores):
        self.updates += 1
        return WeightUpdate(weights + scores.means().gradient)

    def state_dict(self):
        return {"updates": self.updates}

    def load_state_dict(self, state):
        self.updates = state["updates"]


def test_a_users_learner_works_inside_trl_and_resumes(model, tmp_path):
    def trained(steps, resume):
        reward = LearnedReward(
            [length, spaces], demonstration_column="ideal", weight_learner=Counting, weight_normalization="none"
        )
        settings = {"max_completion_length": 6, "num_generations": 4, "use_cpu": True, "bf16": False}
        args = trl.GRPOConfig(tmp_path, max_steps=steps, **settings)
        trl.GRPOTrainer(model, reward, args, chats().rename_column("completion", "ideal")).train(resume)
        return reward

    assert trained(2, None).learner.updates == 2
    assert trained(3, True).learner.updates == 3
    reward = LearnedReward(
        [size], [1], demonstration_column="ideal", weight_learner=Counting, weight_normalization="none"
    )
    reward(**batch_of("abc", "abcde"))
    assert reward.weights == {"size": 1 + (1 - 4)}


def test_with_fixed_weights_a_missing_score_is_the_mean_for_its_prompt():
    def one(completions):
        return [1.0] * len(completions)

    assert LearnedReward([size, one], [2, 1])(**batch_of("abc", "", "abcde")) == [7, 9, 11]


def test_a_new_reward_learns_the_voice_of_its_demonstrations():
    tables = [table(name=name) for name in ("Alva", "Brio", "Cora", "Dag")]
    ideal = [f"Slow mornings call for {own[0]['value']}." for own in tables]
    texts, logs = [*ideal[:2], "Cora is a thing for you.", "Dag is a thing for you."], {}
    reward = LearnedReward(["voice"], demonstration_column="ideal")
    reward(prompts=list("abcd"), completions=texts, table=tables, ideal=ideal, log_metric=logs.__setitem__)
    assert logs["rewards/voice/mean"] == 0.5


def test_a_new_reward_scales_perplexity_and_saves_the_scale(model, tmp_path):
    texts = ["Alby is a town.", "town town a is", "Brigg lies in the east."]
    reward = LearnedReward([{"perplexity": {"model": str(model)}}], [1])
    totals = reward(**batch_of(*texts))
    assert (min(totals), max(totals)) == (0, 1)
    reward.save_pretrained(tmp_path)
    assert LearnedReward.from_pretrained(tmp_path)(**batch_of(*texts[1:])) == pytest.approx(totals[1:], abs=1e-4)
