"""End tokens, saved decoding settings, and mistakes in those settings."""

import json

import pytest
import torch
import yaml
from helpers import KINDS, make_trainer, tiny_policy, towns, train
from transformers import AutoModelForCausalLM, GenerationConfig, LogitsProcessorList, MinLengthLogitsProcessor

from irltt import IRLConfig, TableToText
from irltt.errors import InputError
from irltt.policies.loading import load_policy
from irltt.runtime.randomness import uniforms

TABLES = [example.table for example in towns(4)]
BRIEFLY = {"stage": "mle", "max_steps": 1, "max_completion_length": 10, "save_strategy": "no"}


def likely_tokens(policy):
    """Tokens that the model writes part-way through its texts, so that they can stand for further end tokens."""
    policy.set_decoding(num_beams=3, max_new_tokens=10)
    return list(dict.fromkeys(ids[place] for ids in policy.generate(TABLES) for place in (2, 5) if ids[place:]))


@pytest.mark.parametrize("kind", ["t5", "gpt2", "llama"])
@pytest.mark.parametrize("beams", [1, 2, 4])
def test_the_fast_search_ends_at_each_end_token_as_generate_does(kind, beams, monkeypatch):
    policy = tiny_policy(kind)
    policy.model.generation_config.eos_token_id = ends = [1, *likely_tokens(policy)]
    policy.set_decoding(num_beams=beams, max_new_tokens=10)
    policy.fast = False
    expected = policy.generate(TABLES, num_return_sequences=beams)
    assert any(ids[-1] in ends[1:] for ids in expected)
    assert not any(token in ends for ids in expected for token in ids[:-1])
    policy.fast = True
    monkeypatch.setattr(policy.model, "generate", None)
    assert policy.generate(TABLES, num_return_sequences=beams) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_ends_at_each_end_token(kind):
    policy, numbers = tiny_policy(kind), uniforms(0, "test", 0, range(4), 2, 6)
    whole = max(policy.sample(TABLES, numbers), key=lambda sample: len(set(sample.ids)))
    policy.model.generation_config.eos_token_id = [policy.end_id, whole.ids[2]]
    shorter = whole.ids[: whole.ids.index(whole.ids[2]) + 1]
    assert shorter in [sample.ids for sample in policy.sample(TABLES, numbers)]
    assert not policy.is_cut_off(shorter)


def test_end_tokens_go_through_the_stages_and_into_the_saved_model(tmp_path):
    policy = tiny_policy("gpt2")
    policy.model.generation_config.eos_token_id = [1, 70]
    train(policy, tmp_path / "mle", generation_kwargs={"eos_token_id": 80}, **BRIEFLY)
    train(tmp_path / "mle", tmp_path / "rl", extra={"peft_config": {"r": 2}}, **BRIEFLY | {"stage": "rl"})
    assert GenerationConfig.from_pretrained(tmp_path / "rl").eos_token_id == [1, 70, 80]
    assert load_policy(tmp_path / "rl").stop_ids == [1, 70, 80]


def test_the_end_token_of_a_replaced_prompt_format_ends_no_text(tmp_path):
    train("gpt2", tmp_path / "a", prompt_format={"template": "{{ table }}:", "end_token": "\n"}, **BRIEFLY)
    assert len(load_policy(tmp_path / "a").stop_ids) == 2
    policy = make_trainer(tmp_path / "a", tmp_path / "b", prompt_format="{{ table }} =>", **BRIEFLY).corpus.policy
    assert (policy.end_id, policy.stop_ids) == (1, [1])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    train("gpt2", folder, num_beams=1, **BRIEFLY)
    return folder


def test_an_end_token_of_one_call_ends_its_text_and_does_not_show(saved):
    generator = TableToText.from_pretrained(saved)
    ids = generator.policy.generate(TABLES[:1])[0]
    place = max(map(ids.index, ids))
    result = generator(TABLES[0], eos_token_id=ids[place])
    assert result["text"] == generator.tokenizer.decode(ids[:place]).strip() != ""
    assert "cut_off" not in result["problems"]
    assert "cut_off" in generator(TABLES[0])["problems"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"temperature": 0.7}, "`do_sample` is not set"),
        ({"num_beams": 1, "length_penalty": 2.0}, "only used in beam-based"),
        ({"output_scores": True}, "return_dict_in_generate"),
        ({"num_beams": "three"}, "num_beams: input should be a valid integer"),
        ({"no_repeat_ngram_size": 2.5}, "no_repeat_ngram_size: input should be a valid integer"),
        ({"do_sample": "no"}, "do_sample: input should be a valid boolean"),
        ({"eos_token_id": "</s>"}, "eos_token_id: input should be a valid integer"),
        ({"max_new_tokens": None}, "cannot set max_new_tokens"),
        ({"candidates": 0}, "candidates: input should be greater than 0"),
        ({"early_stopping": "soon"}, "`early_stopping` must be"),
        ({"sequence_bias": {(5,): 1.0, (6, 7): object()}}, "Transformers refuses"),
    ],
)
def test_bad_generation_kwargs_are_refused_with_the_settings(settings, message):
    with pytest.raises(InputError, match=f"^generation_kwargs.*{message}") as caught:
        IRLConfig("out", generation_kwargs=settings)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("t5", {"bad_words_ids": [[3, 500]]}, "bad_words_ids: the model has no token with the id 500"),
        ("t5", {"sequence_bias": [[[600], 1.0]]}, "vocabulary size is 500"),
        ("t5", {"repetition_penalty": -1.0}, "strictly positive"),
        ("t5", {"do_sample": True, "top_p": -0.5}, "top_p"),
        ("t5", {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0}, "trust_remote_code"),
        ("t5", {"stop_strings": ["."]}, "stop strings"),
        ("gpt2", {"max_new_tokens": 2000}, "too long for this model"),
    ],
)
def test_what_only_this_model_cannot_decode_with_is_refused_by_the_trainer(kind, settings, message, tmp_path):
    with pytest.raises(InputError, match=f"^generation_kwargs: .*{message}"):
        make_trainer(kind, tmp_path, held_out=towns(2), generation_kwargs=settings, **BRIEFLY)


@pytest.mark.parametrize("settings", [{"temperature": 0.7}, {"forced_eos_token_id": 500}])
def test_a_recipe_refuses_a_later_stages_bad_settings_before_the_first_runs(settings, saved, tmp_path, cli):
    stages = {"mle": {"max_steps": 1}, "rl": {"generation_kwargs": settings}}
    recipe = {"model": str(saved), "data": {"synthetic": 20}, "stages": stages}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    status, _, error = cli("train", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run")
    assert status == 2
    assert "stage 'rl'" in error
    assert next(iter(settings)) in error
    assert not (tmp_path / "run/stages/mle").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_good_generation_kwargs_pass_and_checking_them_draws_no_random_number(kind, tmp_path):
    settings = {"do_sample": True, "top_k": 5, "repetition_penalty": 2, "min_new_tokens": 4, "bad_words_ids": [[9]]}
    states = []
    for given in None, settings:
        trainer = make_trainer(kind, tmp_path, generation_kwargs=given, **BRIEFLY)
        states.append(torch.get_rng_state())
    assert torch.equal(*states)
    assert trainer.model.generation_config.repetition_penalty == 2.0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_beam": 2}, "did you mean 'num_beams'"),
        ({"num_beams": 0}, "num_beams: input should be greater than 0"),
        ({"max_new_tokens": "9"}, "max_new_tokens: input should be a valid integer"),
        ({"candidates": 1.5}, "candidates: input should be a valid integer"),
        ({"block_loops": "no"}, "block_loops: input should be a valid boolean"),
        ({"forced_eos_token_id": 900}, "no token with the id 900"),
        ({"do_sample": True, "temperature": 0.0}, "refuses these decoding settings: `temperature`"),
        ({"return_dict_in_generate": True}, "one text a table"),
    ],
)
def test_a_bad_setting_in_a_call_is_one_error(saved, settings, message):
    with pytest.raises(InputError, match=message):
        TableToText.from_pretrained(saved)(TABLES[0], **settings)


def test_a_call_takes_the_arguments_of_generate_beside_block_loops(saved):
    generator = TableToText.from_pretrained(saved)
    first = generator.policy.generate(TABLES[:1])[0][0]
    never_first = LogitsProcessorList([MinLengthLogitsProcessor(999, first)])
    expected = generator(TABLES[0], suppress_tokens=[first])
    assert generator(TABLES[0], logits_processor=never_first, block_loops=True) == expected != generator(TABLES[0])


def test_candidates_and_block_loops_are_saved_and_can_be_overridden(tmp_path, cli):
    own, examples = {"candidates": 4, "block_loops": True}, towns(8)
    settings = BRIEFLY | {"max_completion_length": 40, "num_beams": 1, "held_out": examples}
    train("gpt2", tmp_path / "plain", **settings)
    train("gpt2", tmp_path / "named", **own, **settings)
    trainer = train("gpt2", tmp_path / "kwargs", generation_kwargs=own, **settings)
    plain, named, model = (TableToText.from_pretrained(tmp_path / name) for name in ("plain", "named", "kwargs"))

    def texts(generator, **given):
        return [result["text"] for result in generator(examples, **given)]

    usual, blocked, best = texts(plain), texts(plain, block_loops=True), texts(plain, **own)
    assert usual == texts(plain, candidates=1, block_loops=False) != blocked != best
    assert texts(model) == texts(named) == best
    assert texts(model, candidates=1) == trainer.predict(examples).predictions == blocked
    assert texts(model, candidates=1, block_loops=False) == usual

    (tmp_path / "towns.jsonl").write_text("".join(json.dumps(example.to_dict()) + "\n" for example in examples))
    for flags, expected in ((), best), (("--candidates", 1, "--no-block-loops"), usual):
        _, lines, _ = cli("generate", tmp_path / "kwargs", tmp_path / "towns.jsonl", *flags)
        assert [json.loads(line)["text"] for line in lines.split("\n")[:-1]] == expected

    inputs = model.policy.encode(TABLES[:1])
    alone = AutoModelForCausalLM.from_pretrained(tmp_path / "kwargs").generate(**inputs)
    assert torch.equal(alone, plain.model.generate(**inputs))
    assert "irltt writes 4 candidates" in (tmp_path / "kwargs/README.md").read_text()
    assert "irltt writes" not in (tmp_path / "plain/README.md").read_text()
