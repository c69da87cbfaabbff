"""The commands that need no model: `data` and `export`."""

import argparse
import json
import logging
import re
from pathlib import Path

from irltt.cli.options import open_sheet, output_of
from irltt.cli.output import write_records
from irltt.errors import InputError, located
from irltt.prepare.filtering import Thresholds, count_examples, filter_examples
from irltt.prepare.split import split
from irltt.prepare.stats import describe
from irltt.reports.terminal import print_figures, print_grid
from irltt.sheets.export import export as write_export
from irltt.storage.outputs import Output
from irltt.tables.example import Example

_COLUMNS_SHOWN = 20
_SPLITS = ("train", "validation", "test")


def convert(args: argparse.Namespace) -> None:
    records = (example.to_dict() for example in open_sheet(args, purpose="train").examples())
    write_records(records, output_of(args))


def stats(args: argparse.Namespace) -> None:
    examples = open_sheet(args, purpose="train").examples()
    figures = describe(examples, args.ner)
    if args.json:
        print(json.dumps(figures | ({"roles": examples.columns.plan} if examples.columns.plan else {})))
        return
    warnings, by_column = figures.pop("warnings"), figures.pop("recall_per_column", {})
    print_figures(figures)
    if by_column:
        title = "column" if len(by_column) <= _COLUMNS_SHOWN else f"column (the lowest {_COLUMNS_SHOWN})"
        print_grid(title, {name: {"recall": share} for name, share in list(by_column.items())[:_COLUMNS_SHOWN]})
    print("", *warnings or ["The references are fit to imitate."], sep="\n")


def prepare(args: argparse.Namespace) -> None:
    if args.validation + args.test >= 1:
        raise InputError("--validation and --test leave nothing to train on; lower them")
    for path in (args.output / f"{name}.jsonl" for name in _SPLITS):
        output_of(args, path)
        if path.exists() and not args.overwrite:
            raise InputError(f"{path}: is there already; choose another --output, or add --overwrite")
    examples = open_sheet(args, purpose="train").examples()
    if args.by_category and not any(example.column("category") for example in examples):
        raise InputError(f"{args.data}: has no column named category, which --by-category needs")
    limits = Thresholds(args.min_slot_types, args.min_recall, args.min_precision)
    if args.no_filter:
        limits = Thresholds(0, 0, 0)
    kept, dropped = filter_examples(examples, limits, None if args.ner == "none" else args.ner)
    if not kept:
        counts = ", ".join(f"{count['tables']} by --min-{name.replace('_', '-')}" for name, count in dropped.items())
        raise InputError(f"{args.data}: the filter drops every table ({counts}); lower those, or add --no-filter")
    with located(args.data):
        splits = split(kept, {"test": args.test, "validation": args.validation}, args.seed, args.group_by)
    for name in _SPLITS:
        _write_split(args.output, name, splits[name], args.by_category)
    written = {name: count_examples(splits[name]) for name in _SPLITS}
    if args.json:
        print(json.dumps({"tables": len(examples), "dropped": dropped, "splits": written}))
    else:
        print(f"Read {len(examples)} tables, and wrote {len(kept)} to {args.output}")
        print_grid("dropped by", dropped)
        print_grid("split", written)


def _write_split(folder: Path, name: str, examples: list[Example], by_category: bool) -> None:
    """Write a split and its categories. They share one split, so a model trained on one can be tested on another."""
    parts = {folder: examples}
    for example in examples if by_category else []:
        category = re.sub(r"[^\w-]+", "_", example.column("category") or "none")[:100]
        parts.setdefault(folder / "categories" / category, []).append(example)
    for stale in folder.glob(f"categories/*/{name}.jsonl"):
        stale.unlink()
    for path, part in parts.items():
        write_records((example.to_dict() for example in part), Output(path / f"{name}.jsonl", overwrite=True))


logger = logging.getLogger(__name__)


def export(args: argparse.Namespace) -> None:
    output = output_of(args)
    assert output is not None
    logger.info("Wrote %s. %s", output.path, write_export(open_sheet(args, purpose="as written"), output, args.ready))
