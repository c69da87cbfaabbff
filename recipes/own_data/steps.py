"""Measure what each step of a finished run of few_descriptions or no_descriptions adds, on the same rows.

    python recipes/own_data/steps.py RUN DATA NAME [--steps STEP ...]

DATA holds the tables to describe; rows with a description are skipped. Every text is also read by a second
judge, which took no part in training or choosing. The figures go to results/NAME.json, the texts into RUN.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from irltt import Judge, TableToText
from irltt.cli.process import prepare_process
from irltt.faithfulness.checks import Case
from irltt.faithfulness.variety import Catalogue
from irltt.recipe.record import commit_of
from irltt.recipe.schema import Recipe, load_recipe
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, read_json, write_json, write_text
from irltt.tables.example import Example

HERE = Path(__file__).parent
WITNESS = "cross-encoder/nli-deberta-v3-small"
INSTRUCTION, EXAMPLES = "Write a description of the last table, in the style of the examples.", 3
STEPS = ("prompting", "fine-tuning", "IRL", "choosing", "repairing", "without training")


def generator_for(step: str, run: Path, recipe: Recipe, described: list[Example]) -> TableToText:
    if step not in ("prompting", "without training"):
        return TableToText.from_pretrained(run / "stages/mle" if step == "fine-tuning" else run)
    args = recipe.config(recipe.stages[0])
    prompt = {"instruction": INSTRUCTION, "num_prompt_examples": EXAMPLES} if described else {}
    generator = TableToText.from_pretrained(recipe.model, prompt_format=args.prompt_format, **prompt)
    generator.policy.set_decoding(max_new_tokens=96, **args.decoding)
    if described:
        generator.use_examples(described)
    return generator


def figures(examples: list[Example], results: list[dict[str, Any]], judges: list[Judge]) -> dict[str, Any]:
    cases = [Case(e.table, r["text"], "cut_off" in r["problems"]) for e, r in zip(examples, results, strict=True)]
    judged, witnessed = (judge.check(cases) for judge in judges)
    of_ready = [
        other.verdict == "ready" for own, other in zip(judged, witnessed, strict=True) if own.verdict == "ready"
    ]
    repairs = [" ".join(result.get("repairs", [])) for result in results]
    return {
        "rows": len(cases),
        "ready": len(of_ready) / len(cases),
        "complete": fmean(not each.missing for each in judged),
        "witness_ready": fmean(each.verdict == "ready" for each in witnessed),
        "witness_complete": fmean(not each.missing for each in witnessed),
        "witness_agrees": fmean(of_ready) if of_ready else None,
        "with_a_plain_sentence": fmean("added a plain" in each for each in repairs),
        "sameness": Catalogue((case.table, case.text) for case in cases).sameness(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data")
    parser.add_argument("name")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS[:5])
    args = parser.parse_args()
    prepare_process()
    summary, path = read_json(args.run / "results.json"), HERE / "results" / f"{args.name}.json"
    recipe = load_recipe(str(HERE.parent / summary["recipe"]), {"data.train": "-"})
    rows = read_examples(args.data, recipe.data.columns(HERE, HERE))
    examples, described = [row for row in rows if not row.references], [row for row in rows if row.references]
    options: dict[str, Any] = {"house_style": args.run, "dtype": recipe.scoring.judge_dtype}
    judges = [Judge.from_pretrained(recipe.scoring.judge, **options), Judge.from_pretrained(WITNESS, **options)]
    results = (read_json(path) if path.exists() else {"steps": {}}) | {"run": summary, "witness": WITNESS}
    if described:
        own = [{"text": row.references[0], "problems": []} for row in described]
        results["steps"]["the user's own"] = figures(described, own, judges)
    for step in (step for step in args.steps if step != "IRL" or "irl" in summary["stages"]):
        generator, began = generator_for(step, args.run, recipe, described), time.process_time()
        generator.judge = judges[0] if step in STEPS[3:] else None
        written = generator(examples, repair=step != "choosing")
        facts = {"commit": commit_of(recipe), "processor_seconds": round(time.process_time() - began)}
        results["steps"][step] = figures(examples, written, judges) | facts
        write_text(args.run / f"{args.name} {step}.jsonl", json_lines(written))
        write_json(path, results)
        print(step, results["steps"][step], flush=True)


if __name__ == "__main__":
    main()
