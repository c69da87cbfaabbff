"""`irltt data convert`, `stats` and `prepare`."""

import argparse
import json
import re
from pathlib import Path

from irltt.cli.common import check_output_file, print_figures, print_grid, print_records, reading_options
from irltt.errors import InputError, located
from irltt.storage import json_lines, write_text
from irltt.tables.example import Example
from irltt.tables.io.readers import read_examples
from irltt.tables.prepare.filtering import Thresholds, filter_examples
from irltt.tables.prepare.split import split
from irltt.tables.prepare.stats import describe

_COLUMNS_SHOWN = 20


def convert(args: argparse.Namespace) -> None:
    records = (example.to_dict() for example in read_examples(**reading_options(args)))
    if args.output:
        check_output_file(args.output, args)
        write_text(args.output, json_lines(records))
    else:
        print_records(records)


def stats(args: argparse.Namespace) -> None:
    figures = describe(read_examples(**reading_options(args)), args.ner)
    if args.json:
        print(json.dumps(figures))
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
    for path in (args.output / f"{name}.jsonl" for name in ("train", "validation", "test")):
        check_output_file(path, args)
        if path.exists() and not args.overwrite:
            raise InputError(f"{path}: is there already; choose another --output, or add --overwrite")
    examples = read_examples(**reading_options(args))
    if args.by_category and not any(example.column("category") for example in examples):
        raise InputError(f"{args.data}: has no column named category, which --by-category needs")
    limits = (
        Thresholds(0, 0, 0) if args.no_filter else Thresholds(args.min_slot_types, args.min_recall, args.min_precision)
    )
    kept, dropped = filter_examples(examples, limits, None if args.ner == "none" else args.ner)
    if not kept:
        counts = ", ".join(f"{count['tables']} by --min-{name.replace('_', '-')}" for name, count in dropped.items())
        raise InputError(f"{args.data}: the filter drops every table ({counts}); lower those, or add --no-filter")
    with located(args.data):
        splits = split(kept, {"test": args.test, "validation": args.validation}, args.seed, args.group_by)
    written = {}
    for name in ("train", "validation", "test"):
        _write_split(args.output, name, splits[name], args.by_category)
        written[name] = {"tables": len(splits[name]), "references": sum(len(e.references) for e in splits[name])}
    if args.json:
        print(json.dumps({"tables": len(examples), "dropped": dropped, "splits": written}))
    else:
        print(f"Read {len(examples)} tables, and wrote {len(kept)} to {args.output}")
        print_grid("dropped by", dropped)
        print_grid("split", written)


def _write_split(folder: Path, name: str, examples: list[Example], by_category: bool) -> None:
    """The categories are cut from the one split, so a model trained on one can be tested on any other."""
    parts = {folder: examples}
    for example in examples if by_category else []:
        category = re.sub(r"[^\w-]+", "_", example.column("category") or "none")[:100]
        parts.setdefault(folder / "categories" / category, []).append(example)
    for stale in folder.glob(f"categories/*/{name}.jsonl"):
        stale.unlink()
    for path, part in parts.items():
        write_text(path / f"{name}.jsonl", json_lines(example.to_dict() for example in part))
