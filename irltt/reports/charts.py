"""The report's line charts, as coordinates for its template."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from irltt.reports.runs import StageRun

Points = Sequence[tuple[float, float]]

_CONSTRAINTS = ("informative", "violated")
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 290, 8, 140  # the plot's edges in a picture of 300 by 170


@dataclass
class Chart:
    title: str
    x_label: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]


def training_charts(stage: StageRun) -> list[Chart]:
    updates = [entry for entry in stage.logs if "irl/round" in entry]
    rounds = [entry["irl/round"] for entry in updates]
    # A round's updates are spread over its length.
    places = [number + rounds[:at].count(number) / rounds.count(number) for at, number in enumerate(rounds)]

    def over_rounds(key: str) -> Points:
        return [(place, entry[key]) for place, entry in zip(places, updates, strict=True) if key in entry]

    sizes = {"effective": over_rounds("irl/effective_sample_size"), "drawn": over_rounds("irl/num_samples")}
    charts = [
        _chart("Reward weights", "round", {name: over_rounds(f"rewards/{name}/weight") for name in stage.weights}),
        *(
            _chart(
                f"{name}: expert and policy",
                "round",
                {s: over_rounds(f"rewards/{name}/{s}") for s in ("expert", "policy")},
            )
            for name in stage.weights
        ),
        _chart("Effective sample size", "round", sizes),
        _chart("Training reward", "epoch", {"reward": _over_epochs(stage, "reward")}),
        _chart("Search budget used", "epoch", {"calls an example": _over_epochs(stage, "search/budget_used")}),
        _chart("Constraints in a batch", "epoch", {k: _over_epochs(stage, f"constraints/{k}") for k in _CONSTRAINTS}),
    ]
    return [chart for chart in charts if chart]


def validation_charts(stages: Sequence[StageRun]) -> list[Chart]:
    charts = [
        _chart(f"Validation {name}", "epoch", {stage.name: _over_epochs(stage, f"eval_{name}") for stage in stages})
        for name in ("f1", "recall", "precision", "repetition", "accuracy", "iou")
    ]
    return [chart for chart in charts if chart]


def _over_epochs(stage: StageRun, key: str) -> Points:
    return [(entry.get("epoch", 0), entry[key]) for entry in stage.logs if key in entry]


def _chart(title: str, x_label: str, lines: Mapping[str, Points]) -> Chart | None:
    if not (points := [point for line in lines.values() for point in line]):
        return None
    xs, ys = _ticks([x for x, _ in points]), _ticks([y for _, y in points])

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = (x - xs[0]) / (xs[-1] - xs[0]), (y - ys[0]) / (ys[-1] - ys[0])
        return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(_BOTTOM - up * (_BOTTOM - _TOP), 1)

    return Chart(
        title,
        x_label,
        {name: [place(*point) for point in line] for name, line in lines.items()},
        {f"{x:g}": place(x, 0)[0] for x in xs},
        {f"{y:g}": place(0, y)[1] for y in ys},
    )


def _ticks(values: Sequence[float]) -> list[float]:
    """A few round numbers that enclose `values`."""
    low, high = min(values), max(values)
    rough = max(high - low, abs(high) / 20) / 4 or 0.25
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** math.floor(math.log10(rough))) >= rough)
    last = math.ceil(high / step - 1e-9)
    return [index * step for index in range(min(math.floor(low / step + 1e-9), last - 1), last + 1)]
