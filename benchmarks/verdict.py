"""Measure the verdict, what a review adds to it, and the audit: `python benchmarks/verdict.py DATA`.

fit_quality.py has fitted the verdict on `--part development`.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

import judged_sets
from fit_quality import fit
from judged_sets import PARTS, SYSTEMS, is_accepted, is_clumsy, is_good, table_of
from more_itertools import chunked, partition

from irltt import Judge
from irltt.cli.process import prepare_process
from irltt.faithfulness.checks import Case, Check
from irltt.faithfulness.judging.quality import Quality
from irltt.irl.reviewing import refitted
from irltt.sheets.audit import SAMPLE, most_faulty
from irltt.tables.example import Example

Judged = list[tuple[Example, Check]]
DRAWS = 20


def within_tables(values: Sequence[float]) -> list[float]:
    return [value - fmean(own) for own in chunked(values, SYSTEMS) for value in own]


def ready(judged: Judged) -> list[Example]:
    return [example for example, check in judged if check.verdict == "ready"]


def share_ready(judged: Judged, among: Any) -> float:
    return fmean(check.verdict == "ready" for example, check in judged if among(example))


def webnlg(judged: Judged) -> dict[str, float]:
    ratings = within_tables([example.extra["overall"] for example, _ in judged])
    scores = {
        "quality": [check.quality for _, check in judged],
        "fluency": [check.fluency for _, check in judged],
        "support + coverage": [(check.support or 0) + (check.coverage or 0) for _, check in judged],
        "bleurt": [example.extra["bleurt"] for example, _ in judged],
    }
    figures = {f"r of {name}": correlation(within_tables(own), ratings) for name, own in scores.items()}
    return figures | {
        "good and ready": share_ready(judged, is_good),
        "clumsy and ready": share_ready(judged, is_clumsy),
    }


def verdicts(judged: Judged) -> dict[str, float]:
    faulty = [not is_accepted(example) for example in ready(judged)]
    return {"sound and ready": share_ready(judged, is_accepted), "ready": len(faulty), "of them faulty": sum(faulty)}


def with_half_ready(judged: Judged, among: Any) -> Judged:
    """Move the pass mark to where half of these texts are ready."""
    chances = sorted(0 if check.faults else check.chance for example, check in judged if among(example))
    return [(example, replace(check, pass_mark=chances[len(chances) // 2])) for example, check in judged]


def after_a_review(judged: Judged, quality: Quality, is_right: Any, size: int, seed: int) -> dict[str, float]:
    """Review `size` texts of some tables, and say how the verdict then does on the texts of the other tables."""
    rng, tables = random.Random(seed), sorted({table_of(example) for example, _ in judged})
    shown = set(rng.sample(tables, len(tables) // 2))
    others, reviewed = map(list, partition(lambda pair: table_of(pair[0]) in shown, judged))
    examples, checks = zip(*rng.sample(reviewed, size), strict=True) if size else ((), ())
    quality = refitted(quality, checks, list(map(is_right, examples)), list(map(table_of, examples)))
    rescored = [
        (is_right(each), replace(check, chance=quality.of(check.signals), pass_mark=quality.pass_mark))
        for each, check in others
    ]
    passed = [right for right, check in rescored if check.verdict == "ready"]
    return {
        "sound": sum(right for right, _ in rescored),
        "ready": len(passed),
        "faulty": passed.count(False),
        "brier": fmean((check.chance - right) ** 2 for right, check in rescored if not check.faults),
    }


def reviews(judged: Judged, quality: Quality, is_right: Any) -> dict[int, dict[str, float]]:
    figures = {}
    for size in (0, 30, 100):
        draws = [after_a_review(judged, quality, is_right, size, seed) for seed in range(DRAWS)]
        total = {key: sum(draw[key] for draw in draws) for key in draws[0]}
        figures[size] = {
            "sound and ready": (total["ready"] - total["faulty"]) / total["sound"],
            "ready and faulty": total["faulty"] / max(1, total["ready"]),
            "brier": total["brier"] / DRAWS,
        }
    return figures


def audits(judged: Judged, trials: int = 2000) -> float:
    """The share of random samples of the ready texts for which the bound on the others holds."""
    rng, faulty = random.Random(0), [not is_accepted(example) for example in ready(judged)]
    found = (sum(rng.sample(faulty, SAMPLE)) for _ in range(trials))
    return fmean(sum(faulty) - own <= most_faulty(len(faulty), SAMPLE, own) for own in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=PARTS, default="report")
    args = parser.parse_args()
    prepare_process()
    judge = Judge.from_pretrained()

    def read(examples: list[Example]) -> Judged:
        checks = judge.check([Case(each.table, each.references[0]) for each in examples], progress=True)
        return list(zip(examples, checks, strict=True))

    rated, marked = (read(own(args.data, args.part)) for own in (judged_sets.webnlg, judged_sets.wikidata))
    figures: dict[str, Any] = {"webnlg": webnlg(rated) | verdicts(rated), "wikidata": verdicts(marked)}
    figures["webnlg, half ready"] = webnlg(with_half_ready(rated, is_good))
    figures["wikidata, half ready"] = verdicts(with_half_ready(marked, is_accepted))
    figures["the audit holds"] = audits(rated + marked)
    figures["webnlg, reviewed strictly"] = reviews(rated, judge.quality, is_good)
    without_wikidata = fit(judge, judged_sets.webnlg(args.data, "development"), [])
    every = [pair for part in PARTS for pair in read(judged_sets.wikidata(args.data, part))]
    figures["wikidata, new to the judge and reviewed"] = reviews(every, without_wikidata, is_accepted)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
