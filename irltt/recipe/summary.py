"""Print the summary that ends `irltt train`: the stages' scores, their reward weights, and one example."""

from typing import Any

from rich.console import Console
from rich.table import Column, Table

from irltt.faithfulness.matching import missing_values
from irltt.metrics.names import format_score
from irltt.recipe.schema import Recipe
from irltt.recipe.splits import Splits
from irltt.reports.page import REPORT_FILE
from irltt.saved import predictions_file
from irltt.tables.io.predictions import read_predictions

_MOST_COLUMNS = 5


def print_summary(recipe: Recipe, splits: Splits, results: dict[str, Any]) -> None:
    """Print the summary for the test split or, if there is none, the validation split. `results` is by stage."""
    console = Console(markup=False, emoji=False, highlight=False)  # a user's text must not be read as markup
    split = "test" if splits.test else "validation"
    examples = getattr(splits, split)
    if splits.synthetic:
        console.print("The corpus is synthetic: made-up towns, described by templates.\n")
    if examples:
        console.print(f"Scores on {len(examples)} {split} tables")
        scores = {}
        for name, result in results.items():
            scores[name] = result[split]
            scores |= {f"{name}, {decoder}": own[split] for decoder, own in result.get("decoders", {}).items()}
        Console(width=200, markup=False, highlight=False).print(_side_by_side(scores))  # wide, so no figure is cut
    for name, result in results.items():
        if result.get("out_of_time"):
            console.print(f"\nThe time limit ended {name} after {result['steps']} step(s).")
        if weights := result["reward_weights"]:
            kind = "Learned" if result["stage"] == "irl" else "Fixed"
            guided = ", with targets or floors" if result["guided"] else ""
            listed = ", ".join(f"{reward} {weight:.3f}" for reward, weight in weights.items())
            console.print(f"\n{kind} reward weights ({name}{guided}): {listed}")
    if examples:
        console.print(f"\nThe first {split} table")
        slots = Table(box=None, show_header=False)
        for slot in examples[0].table:
            slots.add_row(slot["slot"], slot["value"])
        console.print(slots)
        for name in results:
            text = read_predictions(predictions_file(recipe.folder(name), split), len(examples))[0]
            console.print(f"\n{name}: {text}")
            console.print(f"  left out: {'; '.join(missing_values(examples[0].table, text)) or 'nothing'}")
    folder = recipe.output_dir
    console.print(f"\nThe model is in {folder}, and its report in {folder / REPORT_FILE}", soft_wrap=True)


def _side_by_side(scores: dict[str, dict[str, float]]) -> Table:
    """Return a table with a column for each stage, or with a row for each if there are many stages."""
    names = dict.fromkeys(name for row in scores.values() for name in row if name != "loss")
    cells = [["", *scores]]
    for name in names:
        cells.append([name, *(format_score(name, row[name]) if name in row else "" for row in scores.values())])
    head, *rows = zip(*cells, strict=True) if len(scores) > _MOST_COLUMNS else cells
    table = Table(head[0], *(Column(name, justify="right") for name in head[1:]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table
