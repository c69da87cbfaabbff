"""The commands that work with models and runs: `train`, `generate`, `report` and `push`."""

import argparse
import atexit
from pathlib import Path
from typing import Any

from transformers.utils import logging as transformers_logging

from irltt.cli.allocator import tune_allocator
from irltt.cli.common import check_output_file, decoding_settings, reading_options
from irltt.errors import InputError
from irltt.storage import check_writable
from irltt.tables.io.readers import Reader


def train(args: argparse.Namespace) -> None:
    from irltt.recipe.document import parse_overrides
    from irltt.recipe.schema import load_document
    from irltt.saved import ENERGY_KINDS

    _prepare_process()
    task, path, document = load_document(args.recipe, parse_overrides(args.overrides))
    if task in ENERGY_KINDS:
        from irltt.cli.structured import train_network

        train_network(task, path, document, args)
    else:
        {"generator": _train_generator, "extractor": _train_extractor}[task](path, document, args)


def _train_generator(path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    from irltt.processes import on_main
    from irltt.recipe.dry_run import print_projections, project
    from irltt.recipe.run import run_recipe
    from irltt.recipe.schema import generator_recipe
    from irltt.recipe.splits import load_splits
    from irltt.recipe.summary import print_summary

    recipe = generator_recipe(path, document)
    splits = load_splits(recipe)
    if args.dry_run:
        on_main(print_projections, recipe, project(recipe, splits))
    else:
        on_main(print_summary, recipe, splits, run_recipe(recipe, splits, args.overwrite))


def _train_extractor(path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    from irltt.processes import on_main
    from irltt.recipe.extractor import extractor_recipe, print_accuracy, run_extractor
    from irltt.recipe.splits import load_splits

    if args.dry_run:
        raise InputError("--dry-run is for recipes that train a generator; try an extractor with --max_steps 2")
    recipe = extractor_recipe(path, document)
    on_main(print_accuracy, recipe, run_extractor(recipe, load_splits(recipe.base), args.overwrite))


def generate(args: argparse.Namespace) -> None:
    from irltt.generation.bulk import Job

    if args.output:
        check_output_file(args.output, args)
    generator = load_generator(args)
    options = reading_options(args, generator.columns)
    generator.columns = Reader(**options).columns  # the flags win over what the model saved
    job = Job(generator, lambda: Reader(**options), decoding_settings(args), args.batch_size, args.only_missing)
    if args.output and not args.output.is_char_device():
        job.to_file(args.output, args.overwrite)
    else:
        job.to_stdout()


def report(args: argparse.Namespace) -> None:
    from irltt.reports.page import REPORT_FILE, write_report

    output = args.output or (args.runs[0] if len(args.runs) == 1 else Path()) / REPORT_FILE
    if args.output:
        check_writable(output)
    write_report(args.runs, output)
    print(output)


def push(args: argparse.Namespace) -> None:
    from irltt.hub.card import render_card
    from irltt.hub.repository import Repository

    render_card(args.folder, args.repository)  # a wrong folder must not leave an empty repository behind
    print(
        Repository(args.repository, private=args.private or None, revision=args.revision).push(
            args.folder, "Upload with irltt"
        )
    )


def load_generator(args: argparse.Namespace) -> Any:
    import torch
    from accelerate import PartialState

    from irltt.generation.table_to_text import TableToText

    _prepare_process()
    return TableToText.from_pretrained(args.model, device=PartialState(cpu=not torch.accelerator.is_available()).device)


def _prepare_process() -> None:
    from irltt.processes import leave_group

    tune_allocator()
    hide_brief_bars()
    atexit.register(leave_group)


def hide_brief_bars() -> None:
    """Transformers draws a bar for every model that it reads or writes, however quickly."""
    transformers_logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{"delay": 5, "leave": False, **kwargs}))
