"""Choose the report's line charts from a run's logs, and draw them as SVG."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from irltt.reports.runs import StageRun

Points = Sequence[tuple[float, float]]

COLORS = ("#0072b2", "#d55e00", "#00875f", "#b0508a", "#9a6b00", "#5b4bc4", "#2a8c9e", "#444444")
_VALIDATION_SCORES = ("f1", "recall", "precision", "repetition", "accuracy", "iou")
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "irltt"}  # labels stay text; ids are the same in every run


@dataclass
class Chart:
    """A chart has a title and a line for each name.

    The page writes the title and the legend as HTML, so users' names never pass through Matplotlib, which would take
    `$x$` for a formula, hide `_name` and miss the glyphs of many scripts.
    """

    title: str
    x_label: str
    lines: Mapping[str, Points]

    def svg(self) -> str:
        """Draw the axes and the lines, and return them as an `<svg>` element."""
        # Matplotlib is slow to import, and only a report needs it.
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", _STYLE]), io.StringIO() as file:  # whatever the user's own settings are
            figure = Figure(figsize=(3.9, 2.2))
            axes = figure.add_axes((0.17, 0.2, 0.8, 0.75), xlabel=self.x_label, frame_on=False)
            for points, color in zip(self.lines.values(), cycle(COLORS)):
                axes.plot(*zip(*points, strict=True), color=color, marker="." if len(points) < 40 else "")
            axes.locator_params(nbins=4)
            axes.ticklabel_format(useOffset=False)
            axes.tick_params(length=0)
            axes.grid(axis="y", color="#e4e8ed")
            figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
            return "<svg" + file.getvalue().partition("<svg")[2]


def training_charts(stage: StageRun) -> list[Chart]:
    """Return the charts of a stage's training, leaving out those for which it logged nothing."""
    charts = [Chart("Reward weights", "round", {n: _by_round(stage, f"rewards/{n}/weight") for n in stage.weights})]
    if "spreads" in stage.evidence:  # the weights themselves are each on another scale
        charts = [Chart("Influence of the rewards", "round", {name: _influence(stage, name) for name in stage.weights})]
    for name in stage.weights:
        means = {side: _by_round(stage, f"rewards/{name}/{side}") for side in ("expert", "policy")}
        charts.append(Chart(f"{name}: expert and policy", "round", means))
    sizes = {"effective": _by_round(stage, "irl/effective_sample_size"), "drawn": _by_round(stage, "irl/num_samples")}
    constraints = {kind: _by_epoch(stage, f"constraints/{kind}") for kind in ("informative", "violated")}
    charts += [
        Chart("Effective sample size", "round", sizes),
        Chart("Training reward", "epoch", {"reward": _by_epoch(stage, "reward")}),
        Chart("Search budget used", "epoch", {"calls an example": _by_epoch(stage, "search/budget_used")}),
        Chart("Constraints in a batch", "epoch", constraints),
    ]
    return [chart for chart in charts if any(chart.lines.values())]


def validation_charts(stages: Sequence[StageRun]) -> list[Chart]:
    """Return a chart for each validation score that was logged, with a line for each stage."""
    curves = {name: {stage.name: _by_epoch(stage, f"eval_{name}") for stage in stages} for name in _VALIDATION_SCORES}
    return [Chart(f"Validation {name}", "epoch", lines) for name, lines in curves.items() if any(lines.values())]


def _influence(stage: StageRun, name: str) -> Points:
    spreads = dict(_by_round(stage, f"rewards/{name}/spread"))
    return [(place, weight * spreads[place]) for place, weight in _by_round(stage, f"rewards/{name}/weight")]


def _by_epoch(stage: StageRun, key: str) -> Points:
    return [(entry.get("epoch", 0), entry[key]) for entry in stage.logs if key in entry]


def _by_round(stage: StageRun, key: str) -> Points:
    """A round has several weight updates, which are spread evenly between its number and the next."""
    updates = [entry for entry in stage.logs if "irl/round" in entry]
    rounds = [entry["irl/round"] for entry in updates]
    places = [number + rounds[:at].count(number) / rounds.count(number) for at, number in enumerate(rounds)]
    return [(place, entry[key]) for place, entry in zip(places, updates, strict=True) if key in entry]
