"""The commands for energy networks: `train` with one of their recipes, and `predict`."""

import argparse
from pathlib import Path
from typing import Any

from irltt.cli.common import check_output_file, print_grid, print_records
from irltt.cli.models import hide_brief_bars
from irltt.errors import InputError
from irltt.processes import on_main
from irltt.recipe.structured import energy_recipe, load_examples, run_energy_recipe
from irltt.reports.page import REPORT_FILE
from irltt.storage import json_lines, write_text
from irltt.structured import Predictor


def train_network(kind: str, path: Path, document: dict[str, Any], args: argparse.Namespace) -> None:
    if args.dry_run:
        raise InputError("--dry-run is for recipes that train a generator; try an energy network with --max_steps 20")
    recipe = energy_recipe(kind, path, document)
    on_main(_print_summary, recipe.base.output_dir, run_energy_recipe(recipe, load_examples(recipe), args.overwrite))


def _print_summary(folder: Path, results: dict[str, Any]) -> None:
    for split in ("validation", "test"):
        if rows := {name: result[split] for name, result in results.items() if split in result}:
            print_grid(split, rows)
    print(f"\nThe model is in {folder}, and its report in {folder / REPORT_FILE}")


def predict(args: argparse.Namespace) -> None:
    if args.output:
        check_output_file(args.output, args)
    hide_brief_bars()
    results = Predictor.from_pretrained(args.model)(args.data, batch_size=args.batch_size, encoding=args.encoding)
    if args.output:
        write_text(args.output, json_lines(results))
    else:
        print_records(results)
