"""The commands `generate` and `predict` run a trained model on a file."""

import argparse
from typing import Any

import torch
from accelerate import PartialState

from irltt.cli.options import check_output_file, decoding_settings, load_judge, reading_options
from irltt.cli.output import write_records
from irltt.cli.process import hide_brief_bars, prepare_process
from irltt.tables.io.readers import Reader


def generate(args: argparse.Namespace) -> None:
    from irltt.generation.bulk import Job

    check_output_file(args.output, args)
    generator = load_generator(args)
    generator.judge = load_judge(args, generator.house_style, device=generator.model.device)
    options = reading_options(args, generator.columns)
    settings = decoding_settings(args)
    job = Job(
        generator,
        lambda: Reader(**options),
        settings,
        args.batch_size,
        args.only_missing,
        args.explain,
        not args.house_style,
    )
    if args.output and not args.output.is_char_device():
        job.to_file(args.output, args.overwrite)
    else:
        job.to_stdout()


def predict(args: argparse.Namespace) -> None:
    from irltt.structured import Predictor

    check_output_file(args.output, args)
    hide_brief_bars()
    predictor = Predictor.from_pretrained(args.model, revision=args.revision)
    results = predictor(args.data, batch_size=args.batch_size, encoding=args.encoding)
    write_records(results, args.output)


def load_generator(args: argparse.Namespace) -> Any:
    """Load the `TableToText` that `args.model` names, on this process's device."""
    from irltt.generation.table_to_text import TableToText

    prepare_process()
    device = PartialState(cpu=not torch.accelerator.is_available()).device
    prompt = {"instruction": args.instruction, "num_prompt_examples": args.examples}
    return TableToText.from_pretrained(
        args.model, device=device, revision=args.revision, backend=args.backend, **prompt
    )
