"""How well the matcher and the judge agree with people: `python benchmarks/faithfulness.py DATA`.

DATA holds the folders that docs/faithfulness.md lists. The judge's thresholds were chosen on `--part development`.
"""

import argparse
import json
import random
import resource
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import correlation, fmean
from typing import Any, get_args

from agreement import auc, caught
from damage import borrowed, swapped
from judged_sets import part_of

from irltt import Judge
from irltt.cli.process import prepare_process
from irltt.faithfulness.checks import Case, check_text
from irltt.faithfulness.claims import precision, unsupported_claims
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.faithfulness.judging.entailment import JudgeDType
from irltt.faithfulness.matching import recall
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example

OWN_DATA = Path(__file__).parent / "data"
OUTDOOR_FACTS = [
    "Field-tested by our own crew.",
    "Order by noon and it ships today.",
    "Backed by our no-fuss repair promise.",
]
Results = list[dict[str, Any]]


def both(judge: Judge, cases: Sequence[Case]) -> dict[str, Results]:
    """Give the judge's results, and the matcher's in the same form: its precision and recall stand for the scores."""
    matched = [
        {
            "support": precision(table, text),
            "coverage": recall(table, text),
            "verdict": "review" if check_text(table, text).findings else "ready",
        }
        for table, text, _ in cases
    ]
    return {"matcher": matched, "judge": [each.to_dict() for each in judge.check(cases, progress=True)]}


def cases_of(examples: Sequence[Example]) -> list[Case]:
    return [Case(example.table, example.references[0]) for example in examples]


def split(results: Sequence[Any], is_faulty: Sequence[bool]) -> list[list[Any]]:
    """Return the results of the sound texts, and those of the faulty ones."""
    return [[each for each, own in zip(results, is_faulty, strict=True) if own == side] for side in (False, True)]


def flagged(results: Results) -> float:
    return fmean(result["verdict"] == "review" for result in results)


def wikidata(judge: Judge, args: argparse.Namespace) -> dict[str, Any]:
    """Does `support` show the texts in which a person marked an error?"""
    examples = part_of(args.data / "judged/wikidata.jsonl", args.part)
    is_faulty = [example.extra["faulty"] for example in examples]
    gpt4 = [-len(example.extra["gpt4_spans"]) for example in examples]
    figures: dict[str, Any] = {"texts": len(examples), "faulty": sum(is_faulty), "gpt4": auc(*split(gpt4, is_faulty))}
    for name, results in both(judge, cases_of(examples)).items():
        figures[name] = auc(*split([result["support"] for result in results], is_faulty))
    # People marked no omissions, so the verdict cannot be compared with their labels.
    sound, faulty = split([bool(result["doubtful"]) for result in results], is_faulty)
    return figures | {"faulty_with_a_doubtful_sentence": fmean(faulty), "sound_with_a_doubtful_sentence": fmean(sound)}


def webnlg2020(judge: Judge, args: argparse.Namespace) -> dict[str, Any]:
    """Pearson's correlation of `support` + `coverage` with people's ratings of correctness."""
    examples = part_of(args.data / "judged/webnlg2020.jsonl", args.part)
    scores = {name: [example.extra[name] for example in examples] for name in ("factspotter", "bleurt")}
    for name, results in both(judge, cases_of(examples)).items():
        scores[name] = [result["support"] + result["coverage"] for result in results]
    ratings = [example.extra["correctness"] for example in examples]
    return {"texts": len(examples)} | {name: correlation(own, ratings) for name, own in scores.items()}


def shop(
    checked: Path, approved: Path, always_true: list[str], judge: Judge, args: argparse.Namespace
) -> dict[str, Any]:
    """Count the texts for review by the kind of fault that their id names, with and without the shop's house style."""
    examples = read_examples(args.data / checked)
    kinds = [example.id.rstrip("0123456789") for example in examples]
    options = {"house_style": args.data / approved, "always_true": always_true, "dtype": args.judge_dtype}
    styled = Judge.from_pretrained(args.judge, **options)
    styled.shortcuts = judge.shortcuts
    systems = both(judge, cases_of(examples)) | {"judge_with_house_style": both(styled, cases_of(examples))["judge"]}
    counts = {
        name: Counter(kind for kind, result in zip(kinds, results, strict=True) if result["verdict"] == "review")
        for name, results in systems.items()
    }
    return {"texts": len(examples), "kinds": Counter(kinds), **counts}


def swaps(files: dict[str, str], judge: Judge, args: argparse.Namespace) -> dict[str, Any]:
    """How many references with two values swapped get a lower `support` than nine in ten of the sound ones?"""
    rng, examples = random.Random(0), list(read_examples(args.data / files[args.part]))
    drawn = [Case(example.table, rng.choice(example.references)) for example in rng.sample(examples, len(examples))]
    pairs = [(case, copy) for case in drawn if (copy := swapped(case.table, case.text, [], rng))][: args.swaps]
    cases = [case for case, _ in pairs] + [Case(copy.table, copy.text) for _, copy in pairs]
    figures: dict[str, Any] = {"texts": len(cases)}
    for name, results in both(judge, cases).items():
        sides = results[: len(pairs)], results[len(pairs) :]
        figures[name] = {
            "by_support": caught(*([each["support"] for each in side] for side in sides), 0.1),
            "by_the_sum": caught(*([each["support"] + each["coverage"] for each in side] for side in sides), 0.1),
            "sound_for_review": flagged(sides[0]),
            "swapped_for_review": flagged(sides[1]),
        }
    return figures


def references(judge: Judge, args: argparse.Namespace) -> dict[str, Any]:
    """What does the matcher alone find in faithful texts, and in those with a value from another table?"""
    rng, examples = random.Random(0), read_examples(args.data / "webnlg2017/dev")
    pairs = [(example.table, text) for example in examples for text in example.references]
    clean, tables = [pair for pair in pairs if not unsupported_claims(*pair)], [example.table for example in examples]
    copies = [copy for pair in clean if (copy := borrowed(*pair, tables, rng))]
    return {
        "references": len(pairs),
        "recall": fmean(recall(*pair) for pair in pairs),
        "precision": fmean(precision(*pair) for pair in pairs),
        "with_anything_unsupported": 1 - len(clean) / len(pairs),
        "borrowed_values_unsupported": fmean(bool(unsupported_claims(copy.table, copy.text)) for copy in copies),
    }


SETS: dict[str, Any] = {
    "references": references,
    "shop": partial(shop, Path("shop/checked.csv"), Path("shop/products.csv"), []),
    "outdoor": partial(
        shop, OWN_DATA.resolve() / "outdoor_checked.csv", OWN_DATA.resolve() / "outdoor_products.csv", OUTDOOR_FACTS
    ),
    "wikidata": wikidata,
    "webnlg2020": webnlg2020,
    "webnlg_swaps": partial(swaps, {"development": "webnlg2017/dev", "report": "webnlg2017/test"}),
    "e2e_swaps": partial(swaps, {"development": "e2e/devset.csv", "report": "e2e/testset_w_refs.csv"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["development", "report"], default="report")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--judge", default=DEFAULT_JUDGE, metavar="MODEL")
    parser.add_argument("--judge-dtype", choices=get_args(JudgeDType), default="float32")
    parser.add_argument("--no-shortcuts", action="store_true", help="ask the model every question")
    parser.add_argument("--swaps", type=int, default=100, help="the number of texts to damage")
    args = parser.parse_args()
    prepare_process()
    judge = Judge.from_pretrained(args.judge, dtype=args.judge_dtype)
    judge.shortcuts = not args.no_shortcuts
    for name in args.sets:
        start = time.perf_counter()
        figures = SETS[name](judge, args)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(json.dumps({"set": name, **figures, "seconds": time.perf_counter() - start, "peak_mb": peak}), flush=True)


if __name__ == "__main__":
    main()
