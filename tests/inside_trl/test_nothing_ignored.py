"""What a user asks of TRL's settings, trainers and scripts is done, or else refused by name."""

import asyncio
import copy
import dataclasses
import json
import pickle
import re
import runpy
import sys
from pathlib import Path

import pytest
import trl
from chatting import chat_model, chats, length, say, spaces
from grpo_user import run
from helpers import python
from transformers import TrainerState

from irltt import InputError, IRLConfig, LearnedReward
from irltt.pretrained.saved import SavedReward

BATCH = {"prompts": [say("user", "Go.")] * 2, "completions": [say("assistant", t) for t in ("No.", "Never.")]}
BATCH |= {"ideal": ["Yes."] * 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


@pytest.mark.parametrize("config", [trl.GRPOConfig, trl.RLOOConfig])
def test_a_setting_that_is_assigned_later_is_taken_or_refused_as_a_keyword_is(config, tmp_path):
    args = IRLConfig(tmp_path)
    args.beta, args.top_p = 0.04, 1.0
    for each in (args, copy.deepcopy(args), pickle.loads(pickle.dumps(args))):
        assert (each.kl_coef, each.beta, each.top_p, each.trust_remote_code) == (0.04, 0.04, 1, False)
    for name in {field.name for field in dataclasses.fields(config)} - {*args.__dataclass_fields__, "beta"}:
        with pytest.raises(InputError, match=f"^{name}='other' is a setting of TRL's"):
            setattr(args, name, "other")


def test_a_subclass_may_have_one_of_trls_settings(tmp_path):
    mine = dataclasses.make_dataclass("Mine", [("epsilon", float, 0.2)], bases=(IRLConfig,), kw_only=True)
    assert mine(tmp_path, epsilon=0.3).epsilon == 0.3


def run_trls_script(name, model, folder, monkeypatch, **settings):
    """Run it with the two names changed, on data without a test split."""
    source = (Path(trl.__file__).parent / f"scripts/{name}.py").read_text(encoding="utf-8")
    source = re.sub(rf"(from trl import .*){name.upper()}(Config|Trainer), ", r"\1", source)
    source = "from irltt import IRLConfig, IRLTrainer\n" + re.sub(rf"{name.upper()}(Config|Trainer)", r"IRL\1", source)
    (folder / "script.py").write_text(source, encoding="utf-8")
    chats(4).to_json(folder / "data/train.jsonl")
    settings |= {"max_steps": 1, "max_completion_length": 6, "num_generations": 2, "num_weight_samples": 4}
    (folder / "config.yaml").write_text(json.dumps(settings | {"weight_learner": "conditional", "use_cpu": True}))
    words = ["--model_name_or_path", model, "--dataset_name", folder / "data", "--reward_funcs", "chatting.length"]
    words += ["--config", folder / "config.yaml", "--output_dir", folder / "out"]
    monkeypatch.setattr(sys, "argv", ["script.py", *map(str, words)])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", folder / "cache")
    return runpy.run_path(str(folder / "script.py"), run_name="__main__")["training_args"]


@pytest.mark.parametrize("name", ["grpo", "rloo"])
def test_trls_own_script_runs_with_two_names_changed(name, model, tmp_path, monkeypatch):
    assert run_trls_script(name, model, tmp_path, monkeypatch, beta=0.04, top_p=1.0).kl_coef == 0.04
    assert list(SavedReward.load(str(tmp_path / "out")).weights) == ["length"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"loss_type": "dapo"}, "loss_type='dapo' is a setting of TRL's"), ({"beta": 1, "kl_coef": 2}, "only one")],
)
def test_the_scripts_config_file_loses_no_setting(model, tmp_path, monkeypatch, settings, message):
    with pytest.raises(InputError, match=message):
        run_trls_script("grpo", model, tmp_path, monkeypatch, **settings)


def test_normalize_then_sum_is_refused_unless_there_are_other_rewards_to_normalise(model, tmp_path, caplog):
    with pytest.raises(InputError, match="'normalize_then_sum' cannot reach the rewards inside"):
        run(model, tmp_path, multi_objective_aggregation="normalize_then_sum")
    settings = {"max_steps": 1, "max_completion_length": 4, "use_cpu": True, "bf16": False}
    args = trl.GRPOConfig(tmp_path, multi_objective_aggregation="normalize_then_sum", **settings)
    trl.GRPOTrainer(model, [LearnedReward([length, spaces], [1, 2]), length], args, chats()).train()
    assert "normalises their weighted sum as one reward" in caplog.text


def test_a_copy_in_another_process_scores_but_refuses_to_learn(tmp_path):
    rewards = LearnedReward(["repetition"], [2]), LearnedReward(["repetition"], demonstration_column="ideal")
    (tmp_path / "sent").write_bytes(pickle.dumps((rewards, BATCH)))
    code = "import pickle; rewards, batch = pickle.load(open('sent', 'rb')); [print(each(**batch)) for each in rewards]"
    done = python("-c", code, cwd=tmp_path, check=False)
    assert done.stdout == "[2.0, 2.0]\n"
    assert "InputError: this LearnedReward is a copy in another process, as in AsyncGRPOTrainer" in done.stderr


def test_a_trainer_that_cannot_be_found_is_remarked_on(caplog):
    LearnedReward([length], demonstration_column="ideal")(**BATCH, trainer_state=TrainerState())
    assert "the weights are not saved with the model" in caplog.text


def test_asynchronous_rewards_score_samples_and_demonstrations_side_by_side():
    everyone = asyncio.Barrier(6)

    def waiting(factor):
        async def reward(completions):
            await asyncio.wait_for(everyone.wait(), 30)  # only a failure takes that long
            return [factor * each for each in length(completions)]

        return reward

    reward, logs = LearnedReward({f"x{n}": waiting(n) for n in (1, 2, 3)}, demonstration_column="ideal"), {}
    reward(**BATCH, log_metric=logs.__setitem__)
    assert [(logs[f"rewards/x{n}/mean"], logs[f"rewards/x{n}/expert"]) for n in (1, 3)] == [(4.5, 4), (13.5, 12)]


@pytest.mark.filterwarnings("error")  # such as that of a coroutine that was never awaited
@pytest.mark.parametrize("is_asynchronous", [True, False])
def test_a_failing_reward_is_named_and_does_not_wait_for_the_others(is_asynchronous):
    async def endless(completions):
        await asyncio.Event().wait()

    async def short(completions):
        return []

    rewards = {"bad": short, "endless": endless} if is_asynchronous else {"endless": endless, "bad": lambda: []}
    with pytest.raises(InputError, match="^reward 'bad': returned the wrong length"):
        LearnedReward(rewards, [1, 1])(**BATCH)
