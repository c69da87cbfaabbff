"""The sides of `writer` and `writer_llama_cpp`: a sampled draft for each of Luma's rows, behind the writer's prompt.

Each round has other rows, or llama.cpp would find their prompts in its cache.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import psutil
import torch
import transformers as hf
from more_itertools import chunked
from openai import APIError, OpenAI

from irltt.generation.chat.brief import Brief
from irltt.generation.chat.local import MIN_P, LocalChat
from irltt.generation.chat.replies import TEMPERATURE, Request
from irltt.sheets.sheet import read_examples
from irltt.tables.prompts import Conversation
from speed.turns import Turns
from speed.workloads import DATA, Workload

_PORT = "18473"


def _rounds(work: Workload, turns: Turns) -> Iterator[list[Conversation]]:
    conversations = [Brief().conversation(each.table) for each in read_examples(DATA / "catalogues" / "luma.csv")]
    batches = chunked(cycle(conversations), work.tables)
    return (next(batches) for _ in turns)


def local_writer(work: Workload, turns: Turns, settings: dict) -> None:
    chat = LocalChat(work.model, torch.device(turns.device))
    for batch in _rounds(work, turns):
        replies = chat.answer([Request(each, seed, work.max_length) for seed, each in enumerate(batch)], len(batch))
        turns.tokens += sum(len(chat.policy.tokenizer.tokenize(each.text)) + (not each.cut_off) for each in replies)


def batched_generate(work: Workload, turns: Turns, settings: dict) -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(work.model, padding_side="left")
    dtype = "float32" if turns.device == "cpu" else "auto"
    model = hf.AutoModelForCausalLM.from_pretrained(work.model, dtype=dtype).to(turns.device)
    sampling = {"do_sample": True, "temperature": TEMPERATURE, "min_p": MIN_P, "top_k": 0}
    torch.manual_seed(0)
    for batch in _rounds(work, turns):
        inputs = tokenizer.apply_chat_template(batch, add_generation_prompt=True, padding=True, return_tensors="pt")
        ids = model.generate(**inputs.to(turns.device), max_new_tokens=work.max_length, **sampling)
        tokenizer.batch_decode(written := ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        ends = (written == tokenizer.eos_token_id).int()
        turns.tokens += int((ends.cumsum(1) - ends == 0).sum())


def llama_cpp(work: Workload, turns: Turns, settings: dict) -> None:
    """`llama-server` has a slot for each row. After the round that warms up, each slot holds the shared examples."""
    sizes = ["--parallel", work.tables, "--ctx-size", 1024 * work.tables, "--threads", torch.get_num_threads()]
    command = ["llama-server", "--model", os.environ["IRLTT_GGUF"], "--host", "127.0.0.1", "--port", _PORT, *sizes]
    turns.helper = psutil.Popen(list(map(str, command)), stdin=subprocess.DEVNULL)
    client = OpenAI(base_url=f"http://127.0.0.1:{_PORT}/v1", api_key="none", max_retries=0)
    sampling = {"temperature": TEMPERATURE, "extra_body": {"min_p": MIN_P, "top_k": 0, "top_p": 1}}

    def ask(conversation: Conversation) -> int:
        reply = client.chat.completions.create(model="", messages=conversation, max_tokens=work.max_length, **sampling)
        return reply.usage.completion_tokens

    while turns.helper.poll() is None:
        try:
            ask([{"role": "user", "content": "Hello."}])
            break
        except APIError:  # it is still loading
            time.sleep(0.5)
    with ThreadPoolExecutor(work.tables) as pool:
        for batch in _rounds(work, turns):
            turns.tokens += sum(pool.map(ask, batch))
