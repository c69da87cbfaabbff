"""What each case is compared with."""

import random
from collections.abc import Callable

import torch
import transformers as hf
from datasets import Dataset
from more_itertools import chunked

from irltt.faithfulness.matching import recall
from irltt.metrics.overlap import repetition, sentence_bleu
from irltt.policies.base import Policy
from irltt.policies.spelling import with_exact_spelling
from irltt.rewards.reconstruction import Reconstruction, answer_overlap
from speed.turns import Turns
from speed.workloads import LEARNING_RATE, SAMPLES, Workload, autocast, sampled_texts, step_reward


def trl_rloo(work: Workload, turns: Turns, settings: dict) -> None:
    from trl import RLOOConfig, RLOOTrainer

    _train_with_trl(RLOOTrainer, RLOOConfig, work, turns, settings)


def trl_grpo(work: Workload, turns: Turns, settings: dict) -> None:
    from trl import GRPOConfig, GRPOTrainer

    _train_with_trl(GRPOTrainer, GRPOConfig, work, turns, settings)


def _train_with_trl(trainer: type, config: type, work: Workload, turns: Turns, settings: dict) -> None:
    """At its fastest without vLLM: no reference model, dropout or activation checkpointing, and one batch a step."""
    policy, examples = work.policy(), work.examples

    def reward(completions, completion_ids, number, **_):
        turns.tokens += sum(map(len, completion_ids))
        return step_reward([examples[index].table for index in number], completions)

    args = config(
        per_device_train_batch_size=work.batch_size * SAMPLES,
        num_generations=SAMPLES,
        max_completion_length=work.max_length,
        beta=0.0,
        disable_dropout=True,
        activation_checkpointing=False,
        **settings,
    )
    data = Dataset.from_list([{"prompt": policy.prompt(e.table), "number": n} for n, e in enumerate(examples)])
    policy.tokenizer.split_special_tokens = False  # the prompts hold a chat template's
    trainer(
        policy.model, reward, args, train_dataset=data, processing_class=policy.tokenizer, callbacks=[turns]
    ).train()


@torch.no_grad()
def batched_generate(work: Workload, turns: Turns, settings: dict) -> None:
    """Greedy, with the prompts sorted by length."""
    policy = work.policy(turns.device)
    policy.set_decoding(max_new_tokens=work.max_length)
    tables = sorted((example.table for example in work.examples), key=policy.input_length)
    for _ in turns:
        for batch in chunked(tables, work.batch_size):
            inputs = policy.encode(batch)
            ids = policy.model.generate(**inputs)
            written = ids[:, inputs["input_ids"].shape[1] :]
            policy.tokenizer.batch_decode(written, skip_special_tokens=True)
            ends = (written == policy.end_id).int()
            turns.tokens += int((ends.cumsum(1) - ends == 0).sum())


def _t5(work: Workload) -> Policy:
    """With the tokens that irltt's side has."""
    policy = work.policy()
    policy.tokenizer = with_exact_spelling(policy.tokenizer)
    return policy


def _step(loss: torch.Tensor, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()


def generate_and_forward(work: Workload, turns: Turns, settings: dict, reward: Callable = step_reward) -> None:
    policy = _t5(work)
    model, tokenizer = policy.model.to(turns.device).eval(), policy.tokenizer
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    tables = [example.table for example in work.examples for _ in range(SAMPLES)]
    torch.manual_seed(0)
    for _ in turns:
        inputs = policy.encode(tables)
        with autocast(turns.device):
            ids = model.generate(**inputs, do_sample=True, top_k=0, max_new_tokens=work.max_length)
        with autocast(turns.device):
            logits = model(**inputs, decoder_input_ids=ids[:, :-1], use_cache=False).logits
        targets = ids[:, 1:]
        ends = (targets == tokenizer.eos_token_id).int()
        written = ends.cumsum(1) - ends == 0
        nll = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        del logits
        rewards = nll.new_tensor(reward(tables, tokenizer.batch_decode(ids, skip_special_tokens=True)))
        advantages = rewards.view(-1, SAMPLES) - rewards.view(-1, SAMPLES).mean(1, keepdim=True)
        _step(((nll.view_as(targets) * written).sum(1) * advantages.flatten()).mean(), model, optimizer)
        turns.tokens += int(written.sum())


def seq2seq_trainer(work: Workload, turns: Turns, settings: dict) -> None:
    policy = _t5(work)
    rows = [
        {
            **policy.tokenizer(policy.prompt(example.table)),
            "labels": policy.target(example.table, example.references[0])[: work.max_length],
        }
        for example in work.examples
    ]
    hf.Seq2SeqTrainer(
        policy.model,
        hf.Seq2SeqTrainingArguments(per_device_train_batch_size=work.batch_size, **settings),
        data_collator=hf.DataCollatorForSeq2Seq(policy.tokenizer, policy.model),
        train_dataset=Dataset.from_list(rows),
        callbacks=[turns],
    ).train()


def pointer_step_by_step(work: Workload, turns: Turns, settings: dict) -> None:
    """Shuffled, padded batches; each token goes through the GRU, the attention and the output layer in its turn."""
    policy = work.policy()
    model, config = policy.model.to(turns.device).train(), policy.model.config
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    pairs = [(e.table, torch.tensor(policy.target(e.table, e.references[0])[: work.max_length])) for e in work.examples]
    shuffler = random.Random(0)
    for _ in turns:
        shuffler.shuffle(pairs)
        for start in range(0, len(pairs), work.batch_size):
            tables, targets = zip(*pairs[start : start + work.batch_size], strict=True)
            ids = torch.nn.utils.rnn.pad_sequence(list(targets)).to(turns.device)
            counted = (ids != config.pad_token_id) & (ids != config.unk_token_id)
            token, cache, loss = torch.full_like(ids[0], config.bos_token_id), None, 0
            with autocast(turns.device):
                encoded = model.encoder(**policy.encode(tables))
                for target, counts in zip(ids, counted, strict=True):
                    out = model(encoder_outputs=encoded, decoder_input_ids=token[:, None], cache=cache, use_cache=True)
                    nll = torch.nn.functional.nll_loss(out.logits[:, 0], target, reduction="none")
                    token, cache, loss = target, out.cache, loss + ((nll + out.coverage_penalty[:, 0]) * counts).sum()
            _step(loss / counted.sum(), model, optimizer)


@torch.no_grad()
def one_at_a_time(work: Workload, turns: Turns, settings: dict) -> None:
    language_model = hf.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").to(turns.device)
    tokenizer, reader = hf.AutoTokenizer.from_pretrained("openai-community/gpt2"), Reconstruction()
    reader.to(turns.device)

    def answer(question: str, text: str) -> str:
        inputs = reader.tokenizer(question, text, truncation="only_second", max_length=384, return_tensors="pt")
        output = reader.model(**inputs.to(turns.device))
        start, end = int(output.start_logits.argmax()), int(output.end_logits.argmax())
        return reader.tokenizer.decode(inputs["input_ids"][0, start : end + 1])

    pairs = list(zip(*sampled_texts(work.examples), strict=True))
    for _ in turns:
        for example, text in pairs:
            recall(example.table, text), repetition(text), sentence_bleu(text, example.references)
            ids = tokenizer(tokenizer.bos_token + text, return_tensors="pt").input_ids.to(turns.device)
            language_model(ids, labels=ids, use_cache=False).loss.exp().item()
            for question, values in reader.ask(example.table).items():
                found = answer(question, text)
                max(answer_overlap(found, value) for value in values)
