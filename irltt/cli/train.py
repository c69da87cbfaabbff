"""The command `train` runs a recipe for a generator, an extractor, a judge or an energy network."""

import argparse
from pathlib import Path
from typing import Any

from irltt.cli.process import prepare_process
from irltt.errors import InputError
from irltt.pretrained.saved import ENERGY_KINDS
from irltt.processes import on_main
from irltt.recipe.document import parse_overrides
from irltt.recipe.schema import generator_recipe, load_document
from irltt.recipe.splits import load_splits
from irltt.recipe.summary import print_energy_summary, print_summary


def train(args: argparse.Namespace) -> None:
    """Run the recipe. Each kind of task imports only its own trainer, which keeps the start short."""
    prepare_process()
    task, path, document = load_document(args.recipe, parse_overrides(args.overrides))
    if task == "generator":
        _train_generator(path, document, args)
    elif args.dry_run:
        trial = "an energy network with --max_steps 20" if task in ENERGY_KINDS else f"the {task} with --max_steps 2"
        raise InputError(f"--dry-run is for recipes that train a generator; try {trial}")
    elif task in ENERGY_KINDS:
        _train_energy_network(task, path, document, args)
    else:
        _tune_extractor(path, document, args)


def _train_generator(path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    from irltt.recipe.dry_run import print_projections, project
    from irltt.recipe.roads import dismiss_writer, with_clean_descriptions, writer_for
    from irltt.recipe.run import run_recipe
    from irltt.recipe.writing import WriterRun

    recipe = generator_recipe(path, document, parse_overrides(args.overrides))
    recipe.config(recipe.stages[0])  # the first config joins the processes, so its `ddp_timeout` holds
    splits = load_splits(recipe, args.overwrite)
    if writer := writer_for(recipe, splits, args.overwrite):
        run = WriterRun(recipe, splits, writer, args.overwrite)
        if args.dry_run:
            on_main(run.try_briefly)
        else:
            on_main(print_summary, recipe, splits, run.run())
    elif args.dry_run:
        on_main(print_projections, recipe, project(recipe, splits))
    else:
        on_main(dismiss_writer, recipe, args.overwrite)
        splits = with_clean_descriptions(recipe, splits)
        on_main(print_summary, recipe, splits, run_recipe(recipe, splits, args.overwrite))


def _tune_extractor(path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    from irltt.recipe.tuning import describe_tuning, run_tuning, tuning_recipe

    recipe = tuning_recipe(path, document)
    results = run_tuning(recipe, load_splits(recipe.base), args.overwrite)
    on_main(print, describe_tuning(recipe.base.output_dir, results))


def _train_energy_network(kind: str, path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    from irltt.recipe.structured import energy_recipe, load_examples, run_energy_recipe

    recipe = energy_recipe(kind, path, document)
    on_main(print_energy_summary, recipe.base, run_energy_recipe(recipe, load_examples(recipe), args.overwrite))
