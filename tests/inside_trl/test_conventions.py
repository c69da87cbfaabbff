"""`IRLTrainer` takes what TRL's trainers take. Where they can say what is right, they are asked."""

import asyncio
import dataclasses
import json
import re

import pytest
import torch
import trl
from chatting import chat_model, chats, length, say
from datasets import Dataset
from helpers import flat, logged, towns
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from irltt import InputError, IRLConfig, IRLTrainer, TableToText, load_tables
from irltt.sheets.sheet import read_examples

SMALL = {"max_steps": 1, "max_completion_length": 6, "num_generations": 2, "use_cpu": True, "disable_tqdm": True}
PLAIN = Dataset.from_list([{"prompt": f"Town {n} is", "completion": " old.", "level": n} for n in range(4)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("models") / "scorer", scores=True)


def recorded(calls):
    def spy(prompts, completions, completion_ids, trainer_state, log_metric, log_extra, **columns):
        calls.extend(zip(prompts, completions, completion_ids, columns["level"], strict=True))
        return [float(len(ids)) for ids in completion_ids]

    return spy


def trainer_of(model, folder, rewards, data, **settings):
    return IRLTrainer(
        model,
        IRLConfig(folder, overwrite_output_dir=True, **SMALL | settings),
        reward_funcs=rewards,
        train_dataset=data,
    )


@pytest.mark.parametrize("data", [chats(4), PLAIN], ids=["conversational", "plain"])
def test_prompts_are_tokenised_and_texts_are_passed_and_scored_as_in_grpo(model, scorer, tmp_path, data):
    options = {"chat_template_kwargs": {"opening": "Well,"}} if data is not PLAIN else {}
    calls, args = [], trl.GRPOConfig(tmp_path, **SMALL, **options, per_device_train_batch_size=8, bf16=False)
    theirs = trl.GRPOTrainer(model, [recorded(calls), scorer], args, data)
    theirs.train()
    ours = trainer_of(
        model, tmp_path, [recorded(own := []), scorer], data, reward_weights=[1, 2], stage="rl", **options
    )
    assert ours.reward_weights == {"spy": 1, "scorer": 2}
    assert ours.corpus.policy.stop_ids == theirs.eos_token_ids
    expected = theirs._tokenize_prompts(list(data["prompt"]))[0]
    encoded = ours.corpus.policy.encode(ours.corpus.tables(range(4)))
    assert [ids[mask == 1].tolist() for ids, mask in zip(*encoded.values(), strict=True)] == expected

    texts = [ours.corpus.completion(level, ids) for _, _, ids, level in calls]
    scores = ours.rollouts_for(ours.corpus).raw_components(texts)
    assert own == calls
    assert scores[:, 1].tolist() == pytest.approx(list(theirs._logs["rewards"]["scorer"]), abs=1e-5)


def test_a_demonstration_is_the_chat_templates_answer_up_to_its_end(model, tmp_path):
    trainer = trainer_of(model, tmp_path, None, chats(3), stage="mle")
    policy, tokenizer, row = trainer.corpus.policy, AutoTokenizer.from_pretrained(model), chats(3)[0]
    whole = tokenizer.apply_chat_template(row["prompt"] + row["completion"], tokenize=False)
    assert (
        policy.prompt(trainer.corpus.examples[0].table) + tokenizer.decode(trainer.corpus.targets[0][0]) + "\n" == whole
    )
    assert trainer.corpus.referenced == [0, 1]


def test_messages_train_the_same_model_as_prompts_and_completions(model, tmp_path):
    joined = [{"messages": row["prompt"] + (row["completion"] or []), "level": row["level"]} for row in chats()]
    trainers = [trainer_of(model, tmp_path, length, data, weight_learner="conditional") for data in (chats(), joined)]
    for trainer in trainers:
        trainer.train()
    assert torch.equal(*(flat(trainer.model.parameters()) for trainer in trainers))
    assert trainers[0].reward_weights["length"] < 0


@pytest.mark.parametrize("data", [chats(4), PLAIN], ids=["conversational", "plain"])
def test_the_saved_model_answers_alike_in_irltt_and_by_its_cards_code(model, tmp_path, capsys, data):
    options = {"chat_template_kwargs": {"opening": "`Well`,"}} if data is not PLAIN else {}
    trainer_of(model, tmp_path, None, data, stage="mle", **options).train()
    prompt = "Hello." if data is PLAIN else say("user", "Hello.")
    text = TableToText.from_pretrained(tmp_path)({"prompt": prompt})["text"]
    exec(re.search("```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out == f"{text}\n" != "\n"


def test_a_grpo_script_runs_with_two_names_changed(model, scorer, tmp_path):
    async def patient(completions, **kwargs):
        await asyncio.sleep(0)
        return [len(completion[0]["content"].split()) for completion in completions]

    args = IRLConfig(output_dir=tmp_path, **SMALL, beta=0.04, top_p=1.0, use_vllm=False, reward_weights=[1] * 4)
    loaded = AutoModelForSequenceClassification.from_pretrained(scorer)
    rewards = [patient, loaded, lambda completions, **_: [1] * len(completions), lambda level, **_: level]
    trainer = IRLTrainer(model, rewards, args, chats(), chats(2), reward_processing_classes=[None] * 4, tools=None)
    trainer.train()
    assert list(trainer.reward_weights) == ["patient", "scorer", "<lambda>", "<lambda>_2"]
    assert trainer.args.kl_coef == 0.04
    assert logged(trainer, "eval_<lambda>_2") == [0.5]
    assert not logged(trainer, "eval_recall")


def test_compute_metrics_gets_ids_and_texts_and_can_choose_the_model(model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(model)

    def compute_metrics(prediction):
        ids, labels = prediction
        assert tokenizer.batch_decode(ids, skip_special_tokens=True) == prediction.texts
        assert prediction.references == [["T0"], []]
        return {"labels": (labels != -100).sum()}

    args = IRLConfig(tmp_path, **SMALL, stage="rl", metric_for_best_model="labels")
    trainer = IRLTrainer(model, length, args, chats(), chats(2), compute_metrics=compute_metrics)
    trainer.train()
    assert trainer.state.best_metric == len(tokenizer.tokenize("T0<end>"))


@pytest.mark.parametrize("config", [trl.GRPOConfig, trl.RLOOConfig])
def test_every_setting_of_trls_is_ours_too_or_is_refused_by_name(config, tmp_path):
    lacking = {field.name for field in dataclasses.fields(config)} - {f.name for f in dataclasses.fields(IRLConfig)}
    assert len(lacking) > 20
    for name in lacking - {"beta"}:
        with pytest.raises(InputError, match=f"^{name}='other' is a setting of TRL's"):
            IRLConfig(tmp_path, **{name: "other"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tools": [print]}, "tools=.* is a setting of TRL's"),
        ({"reward_funcs": None}, "default rewards read tables"),
        ({"reward_funcs": ["recall"]}, "'recall' reads tables"),
        ({"train_dataset": chats().remove_columns("completion")}, "give some of them a 'completion'"),
        ({"train_dataset": [{"prompt": "Hi", "completion": say("user", "Hi")}]}, "one assistant's message"),
        ({"train_dataset": [{"prompt": say("user", [{"type": "image"}])}]}, "content must be text"),
        ({"train_dataset": [{"prompt": "", "completion": "Hi"}]}, "the prompt must be a text"),
        ({"reward_processing_classes": [None, None]}, "has 2 entries for 1 rewards"),
    ],
)
def test_mistakes_are_named(model, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        IRLTrainer(model, IRLConfig(tmp_path, **SMALL), **{"reward_funcs": length, "train_dataset": chats()} | changes)


def test_a_table_with_a_column_named_prompt_stays_a_table(model, tmp_path):
    def slots(rewards, row):
        table = trainer_of(model, tmp_path, rewards, [row], stage="rl").corpus.examples[0].table
        return [slot["slot"] for slot in table]

    row = {"prompt": "A bridge", "answer": "4"}
    assert slots(length, row) == ["prompt"]
    assert slots(length, row | {"text": "Hi"}) == list(row)
    with pytest.raises(InputError, match="reads tables, and the data holds prompts"):
        slots(["recall", length], row)
    [example] = trainer_of(model, tmp_path, ["recall"], load_tables([row]), stage="rl").corpus.examples
    assert [slot["slot"] for slot in example.table] == list(row)
    assert slots(length, {"prompt": "A", "completion": "1990", "description": "Hi"}) == ["prompt", "completion"]
    chat = {"prompt": say("user", "A bridge"), "reference": "4"}
    assert slots(length, chat) == slots([length, lambda tables: 0], chat | {"completion": None}) == ["user"]
    with pytest.raises(InputError, match="cannot be shown images"):
        slots(length, chat | {"image": {"path": "bridge.png"}})
    assert read_examples(PLAIN)[0].references == []
    assert not trainer_of(model, tmp_path, None, towns(2))._columns.prompts


def test_a_recipe_trains_on_a_file_of_conversations(model, tmp_path, cli):
    chats().to_json(tmp_path / "chats.jsonl")
    stages = {"mle": {}, "irl": {"reward_funcs": ["chatting:length", "repetition"], "weight_learner": "conditional"}}
    recipe = {"model": model, "data": {"train": "chats.jsonl", "test": 0.25, "validation": 0.25}, "stages": stages}
    (tmp_path / "chat.yaml").write_text(json.dumps(recipe | SMALL))
    status, out, err = cli("train", tmp_path / "chat.yaml", "--data_dir", tmp_path, "--output_dir", tmp_path / "run")
    assert status == 0, err
    assert re.search(r"\nlength +-0\.\d+ +-0\.\d+ to ", out)
    status, out, _ = cli("generate", tmp_path / "run", tmp_path / "chats.jsonl")
    assert [json.loads(line)["missing"] for line in out.splitlines()] == [[]] * 8
