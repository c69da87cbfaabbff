"""Both sides of `t5_generate`. They run on the CPU in float32, and write the same texts."""

import time
from functools import partial
from itertools import product
from pathlib import Path

import torch

from irltt import TableToText
from irltt.generation.bulk import Job
from irltt.policies.loading import load_policy
from irltt.policies.prompts.stand_ins import StandIns
from irltt.policies.spelling import has_letter
from irltt.sheets.sheet import Sheet
from irltt.storage.files import json_lines, write_text
from irltt.storage.outputs import Output
from speed.turns import Turns
from speed.workloads import Workload, webnlg

BEAMS = 3


def job(work: Workload, turns: Turns, settings: dict) -> None:
    """What `irltt generate --backend ctranslate2 --early-stopping --output FILE` runs, from file to checked file."""
    generator = TableToText.from_pretrained(work.model, device="cpu", backend="ctranslate2")
    source, output = (Path(settings["output_dir"], name) for name in ("tables.jsonl", "texts.jsonl"))
    examples, generate = webnlg(work.tables, "dev"), generator.engine.generate
    write_text(source, json_lines(example.to_dict() for example in examples))

    def counted(*arguments, **options):
        texts = generate(*arguments, **options)
        turns.tokens += sum(map(len, texts))
        return texts

    generator.engine.generate = counted
    decoding = {"num_beams": BEAMS, "max_new_tokens": work.max_length, "early_stopping": True}
    for _ in turns:
        if not turns.done:  # only torch's arithmetic can be counted, and it does the same search
            generator.policy.generate([example.table for example in examples], **decoding)
        Job(generator, Sheet(source), decoding, work.batch_size).to_file(Output(output, overwrite=True))


def ctranslate2_directly(work: Workload, turns: Turns, settings: dict) -> None:
    """Its manual leaves the threads and the batches to the user, so the round that warms up finds the fastest."""
    from ctranslate2 import Translator
    from ctranslate2.converters import TransformersConverter

    folder = TransformersConverter(work.model).convert(str(Path(settings["output_dir"], "converted")))
    policy = load_policy(work.model)
    tokenizer, can_spell = policy.tokenizer, partial(has_letter, policy.tokenizer)
    prompts = [
        policy.prompt(StandIns(example.table, can_spell).table) for example in webnlg(work.tables, "dev")
    ]  # irltt's
    del policy

    def load(workers: int) -> Translator:
        threads = {"inter_threads": workers, "intra_threads": torch.get_num_threads() // workers}
        return Translator(folder, compute_type="float32", **threads)

    def describe(translator: Translator, batch_type: str, size: int) -> list[str]:
        sources = [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(prompts)["input_ids"]]
        search = {"beam_size": BEAMS, "max_decoding_length": work.max_length, "return_end_token": True}
        results = translator.translate_batch(sources, batch_type=batch_type, max_batch_size=size, **search)
        ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        turns.tokens = sum(map(len, ids))
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    def seconds(choice: tuple) -> float:
        translator, start = load(choice[0]), time.perf_counter()
        describe(translator, *choice[1])
        return time.perf_counter() - start

    batchings = [("examples", 16), ("examples", work.tables), ("tokens", 1024), ("tokens", 2048)]
    for _ in turns:
        if not turns.done:
            workers, batching = min(product({1, torch.get_num_threads()}, batchings), key=seconds)
            translator = load(workers)
        describe(translator, *batching)
