"""Print the summary that ends `irltt train`: the stages' scores, their reward weights, and one example."""

from statistics import fmean
from typing import Any

from irltt.faithfulness.matching import missing_values
from irltt.metrics.names import WEIGHT_HEADINGS, format_weight, weight_rows
from irltt.prepare.synthetic import is_wholly_right
from irltt.pretrained.saved import describe_evidence, describe_setback, predictions_file
from irltt.recipe.describing import sheets_of
from irltt.recipe.schema import Recipe
from irltt.recipe.splits import Splits
from irltt.reports.page import REPORT_FILE
from irltt.reports.terminal import print_grid, print_table
from irltt.sheets.predictions import read_predictions
from irltt.tables.prompts import prompt_of


def print_summary(recipe: Recipe, splits: Splits, results: dict[str, Any]) -> None:
    """Print the summary for the test split or, if there is none, the validation split. `results` is by stage."""
    split = "test" if splits.test else "validation"
    examples = getattr(splits, split) if results else []
    if splits.synthetic:
        print("The corpus is synthetic: made-up towns, described by templates.\n")
    if examples:
        print(f"Scores on {len(examples)} {split} tables")
        scores = {}
        for name, result in results.items():
            scores[name] = {metric: value for metric, value in result[split].items() if metric != "loss"}
            scores |= {f"{name}, {decoder}": own[split] for decoder, own in result.get("decoders", {}).items()}
        if splits.synthetic:
            for name in results:
                texts = read_predictions(predictions_file(recipe.folder(name), split), len(examples))
                scores[name]["wholly_right"] = fmean(map(is_wholly_right, (each.table for each in examples), texts))
        print_grid("stage", scores)
    for name, result in results.items():
        if result.get("out_of_time"):
            print(f"\nThe time limit ended {name} after {result['steps']} step(s).")
        if weights := result["reward_weights"]:
            kind = "Learned" if result["stage"] == "irl" else "Fixed"
            guided = ", with targets or minimum weights" if result["guided"] else ""
            print_weights(f"\n{kind} reward weights ({name}{guided}):", weights, result.get("evidence", {}))
    if examples:
        print(f"\nThe first {split} table")
        print_table([[slot["slot"], slot["value"]] for slot in examples[0].table])
        for name in results:
            text = read_predictions(predictions_file(recipe.folder(name), split), len(examples))[0]
            print(f"\n{name}: {text}")
            if not prompt_of(examples[0].table):
                print(f"  left out: {'; '.join(missing_values(examples[0].table, text)) or 'nothing'}")
    _print_ending(recipe, results)
    if recipe.describe:
        latest = sheets_of(recipe, splits)[-2]
        print(f"The new texts are in {latest}. Read those marked 'read first', and then those marked review.")


def print_weights(title: str, weights: dict[str, float], evidence: dict[str, Any]) -> None:
    if "intervals" in evidence:
        print(title)
        print_table([list(WEIGHT_HEADINGS), *weight_rows(weights, evidence)])
    else:
        print(title, ", ".join(f"{reward} {format_weight(weight)}" for reward, weight in weights.items()))
    for sentence in describe_evidence(evidence):
        print(sentence)


def print_energy_summary(recipe: Recipe, results: dict[str, Any]) -> None:
    """Print the scores of an energy network's stages on each held-out split."""
    for split in ("validation", "test"):
        if rows := {name: result[split] for name, result in results.items() if split in result}:
            print_grid(split, rows)
    _print_ending(recipe, results)


def _print_ending(recipe: Recipe, results: dict[str, Any]) -> None:
    for name, result in results.items():
        if setback := result.get("worse_than_start"):
            print(f"\nIn the stage {name}, {describe_setback(setback)}.")
    made = "model" if results else "writer, with what it has learned of your voice,"
    print(f"\nThe {made} is in {recipe.output_dir}, and its report in {recipe.output_dir / REPORT_FILE}")
