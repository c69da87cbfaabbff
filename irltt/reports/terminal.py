"""Print tables as plain, aligned text."""

from collections.abc import Mapping, Sequence

from irltt.metrics.names import format_score


def print_table(lines: Sequence[Sequence[str]], align: str = "left") -> None:
    """Print lines of cells. The first column is aligned to the left, and the others as `align` says."""
    from tabulate import tabulate  # `data convert` and `check` print no table, and start sooner without it

    print(tabulate(lines, tablefmt="plain", disable_numparse=True, colglobalalign=align, colalign=["left"]))


def print_figures(figures: Mapping[str, float]) -> None:
    """Print each figure on a line of its own, after its name."""
    print_table([[name, format_score(name, value)] for name, value in figures.items()])


def print_grid(title: str, rows: Mapping[str, Mapping[str, float]], scale_by_row: bool = False) -> None:
    """Print a table of figures. Each is rounded as suits its column's metric, or with `scale_by_row` its row's."""
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [[title, *columns]] + [
        [name, *(format_score(name if scale_by_row else key, row[key]) if key in row else "" for key in columns)]
        for name, row in rows.items()
    ]
    print()
    print_table(lines, "right")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
