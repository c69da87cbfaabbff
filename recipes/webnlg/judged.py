"""How well do learned weights agree with people on WebNLG 2020? python recipes/webnlg/judged.py DATA_DIR

The weights are fitted on four fifths of the tables, and score the systems' texts for the others. Agreement is Pearson's
r with the mean rating, within tables. The scores come from judged_components.py.
"""

import argparse
import logging
import random
from collections.abc import Callable
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from judged_components import NAMES, judged_tables, read_components

from irltt import LearnedReward
from irltt.storage.files import write_json

Rows = list[dict[str, Any]]
FOLDS, DRAWS = 5, 5
DIRECTIONS = dict.fromkeys(NAMES, 1) | {"words": 0}
COMPONENTS = read_components()


def looked_up(column: int) -> Callable[..., list[float]]:
    """A reward that takes a text's id in the place of the text."""
    return lambda completions: [COMPONENTS[id][column] for id in completions]


def demonstrations(tables: list[Rows], rng: random.Random) -> Rows:
    """Each table's text by a person, beside those of eight systems."""
    return [
        {"prompt": person["id"], "completion": person["id"], "samples": [row["id"] for row in rng.sample(rows, 8)]}
        for person, *rows in tables
    ]


def choices(count: int) -> Callable[[list[Rows], random.Random], Rows]:
    def draw(tables: list[Rows], rng: random.Random) -> Rows:
        drawn = [(rows[0], rng.sample(rows[1:], 2)) for rows in rng.choices(tables, k=count)]
        ordered = [(person, *sorted(pair, key=lambda row: -row["overall"])) for person, pair in drawn]
        return [
            {"prompt": person["id"], "chosen": one["id"], "rejected": other["id"]} for person, one, other in ordered
        ]

    return draw


def ratings(tables: list[Rows], rng: random.Random) -> Rows:
    return [
        {"prompt": person["id"], "completion": row["id"], "rating": row["overall"]}
        for person, *rows in tables
        for row in rows
    ]


def centred(values: list[float]) -> list[float]:
    return [value - fmean(values) for value in values]


def fitted(evidence: Any, tables: list[Rows], rng: random.Random) -> LearnedReward:
    """Without evidence, each reward that has a direction gets the same weight for one of its spreads."""
    rewards = {name: looked_up(column) for column, name in enumerate(NAMES)}
    if evidence:
        return LearnedReward(rewards, reward_directions=DIRECTIONS).fit(evidence(tables, rng))
    gaps = [[gap for rows in tables for gap in centred(f([row["id"] for row in rows[1:]]))] for f in rewards.values()]
    spreads = [fmean(gap**2 for gap in own) ** 0.5 for own in gaps]
    return LearnedReward(rewards, [DIRECTIONS[name] / spread for name, spread in zip(NAMES, spreads, strict=True)])


def measure(evidence: Any, tables: list[Rows], seed: int) -> dict[str, float]:
    """Give the agreement, and the mean rating of the text that the reward picks, less that of its table."""
    rng, scores, rated, picks = random.Random(seed), [], [], []
    tables = rng.sample(tables, len(tables))
    for fold in range(FOLDS):
        reward = fitted(evidence, [rows for n, rows in enumerate(tables) if n % FOLDS != fold], rng)
        for _, *rows in tables[fold::FOLDS]:
            own = reward.score(prompts=["table"] * len(rows), completions=[row["id"] for row in rows])
            scores, rated = scores + centred(own), rated + centred([row["overall"] for row in rows])
            picks.append(rated[own.index(max(own)) - len(rows)])
    return {"agreement": correlation(scores, rated), "pick": fmean(picks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/judged.json")
    args, results = parser.parse_args(), {}
    logging.getLogger("irltt").setLevel(logging.ERROR)
    tables = judged_tables(args.data_dir)
    kinds = {"equal": None, "demonstrations": demonstrations, "30 choices": choices(30), "500 choices": choices(500)}
    for name, evidence in (kinds | {"ratings": ratings}).items():
        draws = [measure(evidence, tables, seed) for seed in range(1 if evidence is ratings else DRAWS)]
        results[name] = {key: round(fmean(draw[key] for draw in draws), 3) for key in draws[0]}
        print(name, results[name], flush=True)
    write_json(args.results, results)


if __name__ == "__main__":
    main()
