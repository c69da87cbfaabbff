"""Reasoning is trained as the chat template writes it, is no part of a text, and reaches rewards as in TRL."""

import json
from pathlib import Path

import pytest
import torch
import trl
from chatting import say
from helpers import make_trainer, table, tiny_model, tiny_tokenizer
from trl import chat_template_utils

from irltt import InputError, TableToText
from irltt.policies.loading import policy_of
from irltt.policies.prompts import replies
from irltt.policies.prompts.chat import end_of_turn
from irltt.tables.prompts import as_table, text_of

TURNS = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|im_end|>{% endfor %}"
OPENS = TURNS + "{% if add_generation_prompt %}<|assistant|><think>\n{% endif %}"
SWITCHES = (
    TURNS + "{% if add_generation_prompt %}<|assistant|>"
    "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)
SPECIAL = ["<|im_end|>", "<|assistant|>", "<answer>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"]
ASKED = say("user", "Capital of Peru?")
LAMP = {"name": "Alva", "wood": "oak"}
PLAIN = {"content": "Lima."}
INLINE = {"content": "<think>\nAndes.\n</think>\n\nLima."}
BESIDE = {"content": "Lima.", "reasoning_content": "Andes."}


def real(name):
    return (Path(trl.__file__).parent / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")


def chat_policy(template, tags_are_special=False, parser=None):
    tokenizer = tiny_tokenizer(causal=True)
    tokenizer.add_tokens(SPECIAL, special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"] if "<think>" in template else [], special_tokens=tags_are_special)
    tokenizer.chat_template, tokenizer.response_template = template, parser
    return policy_of(tiny_model("llama", vocab_size=len(tokenizer)), tokenizer)


def answering(template, options=None, **settings):
    policy = chat_policy(template, **settings)
    policy.chat_template_kwargs = options or {}
    policy.end_id = end_of_turn(policy.tokenizer, options)
    return policy


def describing(template, **settings):
    policy = chat_policy(template, **settings)
    policy.instruct("Describe it.", None, is_new=True)
    return policy


def trained_on(policy, message):
    ids = policy.target(as_table(ASKED), text_of([{"role": "assistant", **message}]))
    assert policy.decode(as_table(ASKED), ids) == "Lima."
    return policy.prompt(as_table(ASKED)) + policy.tokenizer.decode(ids)


def ids_of(policy, reply):
    return policy.tokenizer(reply, split_special_tokens=False)["input_ids"]


def thinker(folder, template):
    """Save a model that writes each of these tokens after the one before."""
    script = ["<|assistant|>", "<think>", "\n", "It is oak.", "</think>", "\n\nAlva is lovely.", "<|im_end|>"]
    tokenizer = chat_policy(template).tokenizer
    tokenizer.add_tokens([script[3], script[5]])
    model, order = tiny_model("llama", vocab_size=len(tokenizer)), [tokenizer(s)["input_ids"][0] for s in script]
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        model.model.embed_tokens.weight[order[:-1]] = torch.eye(16)[: len(order) - 1]
        model.lm_head.weight[order[1:]] = 9 * torch.eye(16)[: len(order) - 1]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("message", [PLAIN, INLINE, BESIDE], ids=["plain", "inline", "beside"])
@pytest.mark.parametrize("name", ["qwen3", "qwen3_5_think", "qwen3_thinking_2507"])
def test_a_demonstration_is_trained_as_the_template_writes_it(name, message):
    policy = answering(real(name))
    whole = policy.tokenizer.apply_chat_template([*ASKED, {"role": "assistant", **message}], tokenize=False)
    assert trained_on(policy, message) + "\n" == whole


@pytest.mark.parametrize("message", [PLAIN, {"content": "Lima.", "thinking": "Andes."}], ids=["plain", "beside"])
def test_so_is_one_in_channels(message):
    policy = answering(real("gptoss"))
    whole = policy.tokenizer.apply_chat_template([*ASKED, {"role": "assistant", **message}], tokenize=False)
    assert trained_on(policy, message) == whole


@pytest.mark.parametrize(("message", "reasoning"), [(PLAIN, ""), (INLINE, "Andes."), (BESIDE, "Andes.")])
@pytest.mark.parametrize("template", [OPENS, real("deepseek_r1_distill"), real("olmo3_think")], ids=range(3))
def test_a_block_that_only_the_prompt_opens_is_closed_once(template, message, reasoning):
    turn = trained_on(answering(template), message).rpartition("Peru?")[2]
    assert (turn.count("<think>"), turn.count("</think>")) == (1, 1)
    assert f"<think>\n{reasoning}\n</think>\n\nLima." in turn


def test_a_think_block_is_put_into_the_models_own_tags():
    policy = answering(real("gptoss"))
    assert trained_on(policy, INLINE) == trained_on(policy, BESIDE)


def test_reasoning_that_has_no_place_is_left_out_with_a_warning(caplog):
    replies._warn_once.cache_clear()
    assert "<think></think>Lima." in trained_on(answering(SWITCHES, {"enable_thinking": False}), INLINE)
    assert "<think>\nAndes.\n</think>\n\nLima." in trained_on(answering(SWITCHES), BESIDE)
    assert "Andes" not in trained_on(answering(real("qwen2_5")), BESIDE)
    assert caplog.text.count("reasoning is left out") == 2


def test_a_demonstration_that_never_answers_is_refused():
    with pytest.raises(InputError, match="has no </think>"):
        trained_on(answering(OPENS), {"content": "<think>Andes, so"})


@pytest.mark.parametrize("tags_are_special", [False, True])
@pytest.mark.parametrize(
    ("template", "reply", "text"),
    [
        (SWITCHES, "<think>oak</think>\n\nAlva.<|im_end|>", "Alva."),
        (SWITCHES, "<think>It is oak", ""),
        (SWITCHES, "<think>It is oak<|im_end|>", ""),
        (SWITCHES, "oak</think>Alva.<|im_end|>", "Alva."),
        (SWITCHES, "<think>oak</think><answer>Alva. <think>oak", "Alva."),
        (SWITCHES, "Alva.<|im_end|>", "Alva."),
        (OPENS, "oak\n</think>\n\nAlva.<|im_end|>", "Alva."),
        (OPENS, "It is oak", ""),
        (real("gptoss"), "<|channel|>analysis<|message|>It is oak", ""),
    ],
    ids=range(9),
)
def test_reasoning_is_never_the_description(template, reply, text, tags_are_special):
    policy = describing(template, tags_are_special=tags_are_special)
    assert policy.decode(table(**LAMP), ids_of(policy, reply)) == text


def test_a_tag_in_a_cell_is_text():
    policy, text = describing(SWITCHES), "The <think> tag."
    cells = table(name="<think>")
    assert policy.decode(cells, policy.target(cells, text)) == text


def test_a_response_template_names_tags_of_its_own():
    fields = {"thinking": {"open": "((", "close_pattern": r"\)\)\s*"}, "content": {"close": "<|im_end|>"}}
    parser = {"defaults": {"role": "assistant"}, "start_anchor": "<|assistant|>", "fields": fields}
    policy = answering(OPENS.replace("<think>\n", "(("), parser=parser)
    assert trained_on(policy, BESIDE).endswith("<|assistant|>((Andes.))Lima.<|im_end|>")
    assert policy.decode(as_table(ASKED), ids_of(policy, "Andes, so")) == ""


@pytest.mark.parametrize(("template", "options"), [(OPENS, None), (SWITCHES, {"enable_thinking": True})], ids=range(2))
def test_facts_in_the_reasoning_are_missing(template, options, tmp_path):
    generator = TableToText.from_pretrained(thinker(tmp_path, template), chat_template_kwargs=options)
    result = generator(LAMP)
    assert (result["text"], result["missing"]) == ("Alva is lovely.", ["oak"])
    assert generator.model.generation_config.max_new_tokens == 1024
    cut = generator(LAMP, max_new_tokens=1)
    assert (cut["text"], cut["missing"]) == ("", ["Alva", "oak"])
    assert "cut_off" in cut["problems"]


def test_an_untrained_model_describes_without_thinking(tmp_path, caplog):
    generator = TableToText.from_pretrained(thinker(tmp_path, SWITCHES))
    assert generator.policy.prompt(table(**LAMP)).endswith("<think></think>")
    assert generator(LAMP)["text"] == "Alva is lovely."
    TableToText.from_pretrained(tmp_path, chat_template_kwargs={"thinking_mode": "no"})
    assert "has no option 'thinking_mode'" in caplog.text
    with pytest.raises(InputError, match="this model's prompt has none"):
        TableToText.from_pretrained(tmp_path, prompt_format="{{ table }}", chat_template_kwargs={"a": 1})


@pytest.mark.parametrize("tags_are_special", [False, True])
@pytest.mark.parametrize("reasoning", ["", "It is oak."])
def test_tables_train_with_thinking_only_if_their_descriptions_think(reasoning, tags_are_special, tmp_path):
    block = f"<think>\n{reasoning}\n</think>\n\n"
    rows = [LAMP | {"text": (block if reasoning else "") + "Alva."}]
    model = chat_policy(real("qwen3_5_think"), tags_are_special)
    trainer = make_trainer(model, tmp_path, stage="mle", data=rows, instruction="Describe it.")
    corpus, policy = trainer.corpus, trainer.corpus.policy
    prompt = policy.prompt(corpus.examples[0].table)
    assert (prompt + policy.tokenizer.decode(corpus.targets[0][0])).endswith(f"assistant\n{block}Alva.<|im_end|>")
    assert policy.tokenizer.convert_tokens_to_ids("</think>") in ids_of(policy, prompt) + corpus.targets[0][0]
    assert corpus.expert(0, 0) == corpus.completion(0, corpus.targets[0][0])
    assert corpus.examples[0].references == ["Alva."]
    trainer.save_model()
    saved = json.loads((tmp_path / "irltt_config.json").read_text())["chat_template_kwargs"]
    assert saved == (None if reasoning else {"enable_thinking": False})
    assert TableToText.from_pretrained(tmp_path).policy.prompt(corpus.examples[0].table) == prompt


@pytest.mark.parametrize("parser", [None, chat_template_utils.qwen3_template], ids=["decoded", "parsed"])
@pytest.mark.parametrize("message", [PLAIN, INLINE, BESIDE, {"content": "<answer>Lima."}], ids=range(4))
def test_a_demonstration_reaches_a_reward_as_trl_would_pass_its_tokens(parser, message, tmp_path):
    seen = []

    def spy(completions, **kwargs):
        seen.extend(completions)
        return [0.0] * len(completions)

    rows = [{"prompt": ASKED, "completion": [{"role": "assistant", **message}]}]
    trainer = make_trainer(chat_policy(real("qwen3"), parser=parser), tmp_path, data=rows, rewards=[spy])
    corpus, tokenizer = trainer.corpus, trainer.processing_class
    ids = corpus.targets[0][0]
    trainer.rollouts_for(corpus).raw_components([corpus.expert(0, 0), corpus.completion(0, ids)])
    expected = say("assistant", tokenizer.decode(ids, skip_special_tokens=True))
    if parser:
        prompt = tokenizer.apply_chat_template(ASKED, add_generation_prompt=True)["input_ids"]
        expected = [chat_template_utils.parse_response(tokenizer, ids, prompt)]
    assert seen == [expected, expected]
    assert ("Andes" in str(seen)) == ("Andes" in str(message))
    assert corpus.expert(0, 0).text == "Lima."
