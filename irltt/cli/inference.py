"""The commands `generate` and `predict` run a trained model on a file."""

import argparse
import json
from typing import Any

import torch
from accelerate import PartialState

from irltt.cli.options import decoding_settings, load_judge, open_sheet, output_of
from irltt.cli.output import write_records
from irltt.cli.process import hide_brief_bars, prepare_process
from irltt.errors import InputError


def generate(args: argparse.Namespace) -> None:
    from irltt.generation.bulk import Job

    output, generator = output_of(args), load_generator(args)
    generator.judge = load_judge(args, generator.house_style, device=generator.device)
    sheet, settings = open_sheet(args, generator.columns), decoding_settings(args)
    job = Job(generator, sheet, settings, args.batch_size, args.only_missing, args.explain, not args.house_style)
    if output and not output.path.is_char_device():
        job.to_file(output)
    else:
        job.to_stdout()


def predict(args: argparse.Namespace) -> None:
    from irltt.structured import Predictor

    output = output_of(args)
    hide_brief_bars()
    predictor = Predictor.from_pretrained(args.model, revision=args.revision)
    results = predictor(args.data, batch_size=args.batch_size, encoding=args.encoding)
    write_records(results, output)


def load_generator(args: argparse.Namespace) -> Any:
    """Load the `TableToText` that `args.model` names, on this process's device."""
    from irltt.generation.table_to_text import TableToText

    prepare_process()
    device = PartialState(cpu=not torch.accelerator.is_available()).device
    prompt = {"instruction": args.instruction, "num_prompt_examples": args.examples}
    prompt["chat_template_kwargs"] = _chat_options(args.chat_template_kwargs)
    reward = {"reward": args.reward, "reward_funcs": args.rewards}
    return TableToText.from_pretrained(
        args.model,
        base_url=args.base_url,
        device=device,
        revision=args.revision,
        backend=args.backend,
        **prompt,
        **reward,
    )


def _chat_options(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        example = """'{"enable_thinking": true}'"""
        raise InputError(f"--chat-template-kwargs: expected JSON such as {example}, got {text!r:.60}") from error
