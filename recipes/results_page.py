"""Fill the tables of recipes/*/README.md from the results files: python recipes/results_page.py

A table follows a comment that says what it holds, such as `<!-- scores e2e/pointer_best test bleu omitted -->`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from irltt.metrics.names import format_score
from irltt.storage.files import read_json

RECIPES = Path(__file__).parent
PAGES = sorted(RECIPES.glob("*/README.md"))

Rows = Iterator[list[str]]


def load(name: str) -> dict[str, Any]:
    data_set, file = name.split("/")
    return read_json(RECIPES / data_set / "results" / f"{file}.json")


def scores(name: str, split: str, *metrics: str) -> Rows:
    """Yield a row for each stage, and under it a row for each further decoder."""
    yield ["stage", "minutes", *metrics]
    for stage, result in load(name)["stages"].items():
        yield [f"`{stage}`", f"{result['seconds'] / 60:.1f}", *_cells(result[split], metrics)]
        for decoder, own in result.get("decoders", {}).items():
            yield [f"`{stage}`, decoder `{decoder}`", "", *_cells(own[split], metrics)]


def beside(name: str, published: str, split: str, *metrics: str) -> Rows:
    """Yield a row for each stage, with each published figure in brackets after ours."""
    yield ["stage", *metrics]
    theirs = load(published)["stages"]
    for stage, result in load(name)["stages"].items():
        pairs = zip(_cells(result[split], metrics), metrics, strict=True)
        yield [f"`{stage}`", *(f"{ours} ({theirs[stage][split][metric]:.2f})" for ours, metric in pairs)]


def weights(name: str, *stages: str) -> Rows:
    """Yield each stage's reward weights after its last update, or its fixed weights."""
    results = load(name)["stages"]
    found = {s: results[s].get("last_reward_weights", results[s]["reward_weights"]) for s in stages or results}
    rewards = dict.fromkeys(reward for own in found.values() for reward in own)
    yield ["stage", *rewards]
    for stage, own in found.items():
        if own:
            yield [f"`{stage}`", *(f"{own[reward]:.3f}" if reward in own else "" for reward in rewards)]


def intervals(name: str, *metrics: str) -> Rows:
    yield ["difference", *metrics]
    for stage, baselines in load(name)["intervals"].items():
        for baseline, gaps in baselines.items():
            yield [f"`{stage}` less `{baseline}`", *(_interval(metric, gaps[metric]) for metric in metrics)]


def few_shot(*names: str) -> Rows:
    """Yield a row for each stage of several runs of one few-shot recipe, with a figure for each run that has it."""
    runs = [load(name)["stages"] for name in names]
    yield ["stage", "minutes", "bleu", "values left out", "repetition"]
    for stage in dict.fromkeys(stage for run in runs for stage in run):
        results = [run[stage] for run in runs if stage in run]
        tests = [result["test"] for result in results]
        columns = (
            [f"{fmean(result['seconds'] for result in results) / 60:.1f}"],
            [f"{test['bleu']:.1f}" for test in tests],
            [f"{test['omitted'] / test['values']:.1%}" for test in tests],
            [f"{test['repetition']:.2f}" for test in tests],
        )
        yield [f"`{stage}`", *map(", ".join, columns)]


def leads(*names: str) -> Rows:
    """Yield by how much the stage `irl` of each run leads each rival, with the paired interval."""
    yield ["`irl` less", "seed", "bleu", "recall"]
    runs = [load(name) for name in names]
    for rival in runs[0]["intervals"]["irl"]:
        for run in runs:
            if gaps := run["intervals"]["irl"].get(rival):
                seed = str(run["stages"]["irl"]["seed"])
                yield [f"`{rival}`", seed, *(_interval(metric, gaps[metric]) for metric in ("bleu", "recall"))]


def adaptation(*names: str) -> Rows:
    yield ["training, then test category", "`mle`", "`rl`", "`irl`", "`irl` less `rl`"]
    for name in names:
        results = load(name)
        f1 = [format_score("f1", stage["test"]["f1"]) for stage in results["stages"].values()]
        yield [", ".join(results["overrides"][1::2]), *f1, _interval("f1", results["intervals"]["irl"]["rl"]["f1"])]


def influences(*names: str) -> Rows:
    """Yield the influence of each reward in the stage `irl`, which is its weight times its spread."""
    stages = {name: load(name)["stages"]["irl"] for name in names}
    rewards = dict.fromkeys(reward for stage in stages.values() for reward in stage["reward_weights"])
    yield ["run", *rewards, "expert first", "by equal weights"]
    for name, stage in stages.items():
        yield [f"`{name}`", *_influences(stage["reward_weights"], stage["evidence"], rewards)]


def house_style(name: str, *runs: str) -> Rows:
    """Yield each run's share of texts in each style, with a figure for each seed."""
    results = load(name)
    yield ["run", *results]
    for run in runs:
        by_style = [_best(own, run).values() for own in results.values()]
        cells = [", ".join(f"{each['share']:.2f}" for each in own) for own in by_style]
        yield [f"`{run}`", *cells]


def house_weights(name: str) -> Rows:
    runs = {
        f"{style}, seed {seed}": run
        for style, own in load(name).items()
        for seed, run in sorted(own["conditional"].items())
    }
    rewards = next(iter(runs.values()))["weights"]
    yield ["run", *rewards, "expert first", "by equal weights"]
    for title, run in runs.items():
        yield [title, *_influences(run["weights"], run["evidence"], rewards)]


def judged(name: str) -> Rows:
    yield ["weights", "agreement", "pick"]
    for title, own in load(name).items():
        yield [title if title == "equal" else f"from {title}", f"{own['agreement']:.3f}", f"{own['pick']:.2f}"]


def chat(name: str, style: str) -> Rows:
    """Yield a row for each way of training the chat model, with a figure for each seed."""
    yield ["run", "minutes", "in the style", "and faultless", "recall", "words"]
    for title, by_seed in load(name)[style].items():
        runs = [run for _, run in sorted(by_seed.items())]
        shares = [", ".join(f"{run[key]:.2f}" for run in runs) for key in ("share", "faultless", "recall")]
        seconds, words = (fmean(run[key] for run in runs) for key in ("seconds", "words"))
        yield [f"`{title}`", f"{seconds / 60:.1f}", *shares, f"{words:.0f}"]


def steps(name: str) -> Rows:
    """Yield what each step of a recipe for one's own data adds, by the judge and by a second one."""
    shares = ("ready", "complete", "witness_ready", "witness_complete", "witness_agrees", "with_a_plain_sentence")
    headings = [
        "ready",
        "complete",
        "second judge: ready",
        "complete",
        "agrees",
        "plain",
        "same opening",
        "shared phrases",
    ]
    yield ["step", *headings]
    order = ("the user's own", "prompting", "the writer's first draft", "the writer")
    order += ("fine-tuning", "IRL", "choosing", "repairing", "the recipe")
    for step, own in sorted(load(name)["steps"].items(), key=lambda pair: order.index(pair[0])):
        yield [step, *("" if share is None else f"{share:.0%}" for share in (*map(own.get, shares), *own["sameness"]))]


def extractor(name: str) -> Rows:
    results = load(name)
    yield ["split", "questions", "accuracy before", "after", "overlap before", "after"]
    for split, before in results["before"].items():
        figures = [own[metric] for metric in ("accuracy", "overlap") for own in (before, results["after"][split])]
        yield [split, str(before["questions"]), *(f"{figure:.3f}" for figure in figures)]


def energy(metric: str, *names: str) -> Rows:
    """Yield a row for each stage of several energy networks' recipes, or for each of their baselines."""
    yield ["run", "minutes", f"validation {metric}", f"test {metric}", "published"]
    published = load("structured/published")["test"]
    for name in names:
        for stage, result in load(f"structured/{name}")["stages"].items():
            figures = [result["seconds"] / 60, result["validation"][metric], result["test"][metric]]
            yield [f"`{stage}`", *(f"{figure:.1f}" for figure in figures), str(published.get(name, {}).get(stage, ""))]


def _best(runs: dict[str, Any], name: str) -> dict[str, Any]:
    """Return the run of that name by seed. `random` stands for the best of `random_0`, `random_1` and so on."""
    found = [by_seed for title, by_seed in runs.items() if re.fullmatch(rf"{name}(_\d+)?", title)]
    best = max(found, key=lambda by_seed: max(run["share"] for run in by_seed.values()), default={})
    return dict(sorted(best.items()))


def _influences(weights: dict[str, float], evidence: dict[str, Any], rewards: Iterable[str]) -> list[str]:
    """Write each reward's influence, in bold if its interval does not hold 0, and then the held-out test."""

    def cell(reward: str) -> str:
        (low, high), text = evidence["intervals"][reward], f"{weights[reward] * evidence['spreads'][reward]:+.2f}"
        return text if low <= 0 <= high else f"**{text}**"

    test = [f"{evidence['held_out'][kind]:.0%}" for kind in ("learned", "uniform")]
    return [*(cell(reward) if reward in weights else "" for reward in rewards), *test]


def _cells(figures: dict[str, float], metrics: tuple[str, ...]) -> list[str]:
    return [
        f"{figures[name]} of {figures['values']}" if name == "omitted" else format_score(name, figures[name])
        for name in metrics
    ]


def _interval(metric: str, gap: dict[str, float]) -> str:
    digits = 3 if metric in ("recall", "precision", "repetition") else 2
    return "{:+.{n}f} ({:+.{n}f} to {:+.{n}f})".format(gap["difference"], gap["low"], gap["high"], n=digits)


KINDS = [scores, beside, weights, intervals, few_shot, leads, adaptation, influences]
KINDS += [house_style, house_weights, judged, chat, steps, extractor, energy]


def filled(page: str) -> str:
    """Return the page with the table after each marker written anew from the results files."""
    kinds = {kind.__name__: kind for kind in KINDS}

    def table(match: re.Match[str]) -> str:
        kind, *words = match[2].split()
        head, *rows = kinds[kind](*words)
        lines = [f"| {' | '.join(head)} |", "|---|" + "--:|" * (len(head) - 1), *(f"| {' | '.join(r)} |" for r in rows)]
        return "\n".join([match[1], *lines, ""])

    return re.sub(r"(<!-- (.+) -->)\n(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
