"""Fit the judge's shipped `quality` to people's judgements: `python benchmarks/fit_quality.py DATA`.

It reads only the development parts, and rewrites irltt/faithfulness/judging/judge.json. verdict.py measures the result.
"""

import argparse
from dataclasses import replace
from itertools import compress
from pathlib import Path
from statistics import median

import judged_sets
from judged_sets import is_accepted, is_good, table_of

from irltt import Judge
from irltt.cli.process import prepare_process
from irltt.faithfulness import judging
from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging.quality import Quality
from irltt.irl.reviewing import calibrated, fitted_reward
from irltt.tables.example import Example

GOOD_AND_READY = 0.6  # the share of WebNLG's good texts that the pass mark lets through
_WITHOUT_A_PRIOR = (100.0, 100.0)


def fit(judge: Judge, rated: list[Example], marked: list[Example]) -> Quality:
    """The ratings teach the order of a table's texts.

    The verdict has to decide only among the texts without a fault, so their labels count too, and calibrate it.
    """
    examples = rated + marked
    checks = judge.check([Case(each.table, each.references[0]) for each in examples], progress=True)
    undecided = [(check, each) for check, each in zip(checks, examples, strict=True) if not check.faults]
    signals, accepted = [check.signals for check, _ in undecided], [is_accepted(each) for _, each in undecided]
    rows = [{"prompt": f"table {table_of(each)}", "rating": each.extra["overall"]} for each in rated]
    rows += [{"prompt": f"text {number}", "label": label} for number, label in enumerate(accepted)]
    reward = fitted_reward([check.signals for check in checks[: len(rated)]] + signals, rows)
    usual = {name: median(own[name] for own in compress(signals, accepted)) for name in signals[0]}
    evidence = {key: reward.evidence[key] for key in ("feedback", "held_out_feedback")}
    quality = calibrated(Quality(reward.weights, 0, 0, usual, evidence=evidence), signals, accepted, _WITHOUT_A_PRIOR)
    good = [0 if check.faults else quality.of(check.signals) for check in compress(checks, map(is_good, rated))]
    return replace(quality, pass_mark=round(sorted(good, reverse=True)[int(GOOD_AND_READY * len(good))], 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    prepare_process()
    sets = (own(data, "development") for own in (judged_sets.webnlg, judged_sets.wikidata))
    fit(Judge.from_pretrained(), *sets).save(Path(judging.__file__).parent)


if __name__ == "__main__":
    main()
