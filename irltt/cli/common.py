"""What the commands share: reading the data as the flags say, and printing."""

import argparse
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.metrics.names import format_score
from irltt.storage import check_writable, json_lines
from irltt.tables.columns import Columns


def reading_options(args: argparse.Namespace, saved: Columns | None = None) -> dict[str, Any]:
    """The arguments of `Reader` and of `read_examples`."""
    roles = {name: getattr(args, name) for name in ("context_columns", "reward_columns", "ignore_columns")}
    columns = Columns.of(args.text_column, args.aliases, **roles)
    return {"source": args.data, "columns": columns, "saved": saved, "encoding": args.encoding, "sheet": args.sheet}


def decoding_settings(args: argparse.Namespace) -> dict[str, Any]:
    names = ("candidates", "block_loops", "num_beams", "max_new_tokens")
    return {name: value for name in names if (value := getattr(args, name))}


def check_output_file(output: Path, args: argparse.Namespace) -> None:
    if output.resolve() == Path(args.data).resolve():
        raise InputError(f"{output}: is the input; choose another --output")
    check_writable(output)


def print_records(records: Iterable[Mapping[str, Any]]) -> None:
    sys.stdout.buffer.writelines(json_lines([record]).encode() for record in records)
    sys.stdout.flush()


def print_figures(figures: Mapping[str, float]) -> None:
    width = max(map(len, figures), default=0)
    for name, value in figures.items():
        print(f"{name:{width}}  {format_score(name, value)}")


def print_grid(title: str, rows: Mapping[str, Mapping[str, float]], scale_by_row: bool = False) -> None:
    """A figure's name sets its digits; that is its column's name, or with `scale_by_row` its row's."""
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [[title, *columns]] + [
        [name, *(format_score(name if scale_by_row else key, row[key]) if key in row else "" for key in columns)]
        for name, row in rows.items()
    ]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    print()
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
