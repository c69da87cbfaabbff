"""Print or save the results of a command."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from irltt.metrics.names import format_score
from irltt.storage import json_lines, write_text


def write_records(records: Iterable[Mapping[str, Any]], output: Path | None = None) -> None:
    """Write JSON Lines to the file `output`, or else to standard output."""
    if output:
        write_text(output, json_lines(records))
    else:
        sys.stdout.buffer.writelines(json_lines([record]).encode() for record in records)
        sys.stdout.flush()


def print_figures(figures: Mapping[str, float]) -> None:
    """Print each figure on a line of its own, after its name."""
    _print_aligned([[name, format_score(name, value)] for name, value in figures.items()], "left")


def print_grid(title: str, rows: Mapping[str, Mapping[str, float]], scale_by_row: bool = False) -> None:
    """Print a table of figures. Each is rounded as suits its column's metric, or with `scale_by_row` its row's."""
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [[title, *columns]] + [
        [name, *(format_score(name if scale_by_row else key, row[key]) if key in row else "" for key in columns)]
        for name, row in rows.items()
    ]
    print()
    _print_aligned(lines, "right")


def _print_aligned(lines: list[list[str]], align: str) -> None:
    from tabulate import tabulate  # `data convert` and `check` print no table, and start sooner without it

    print(tabulate(lines, tablefmt="plain", disable_numparse=True, colglobalalign=align, colalign=["left"]))
