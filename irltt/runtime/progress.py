"""Show training on standard error: a bar, and a short line for each log."""

import math
import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from irltt.metrics.names import format_interval, format_weight

_HIDDEN = ("epoch", "learning_rate", "grad_norm", "total_flos", "runtime", "per_second", "clipped_ratio")


def _summarize_update(logs: dict[str, float]) -> str:
    parts = []
    for key in (key.removesuffix("/weight") for key in logs if key.endswith("/weight")):
        weight, expert, policy = (logs.get(f"{key}/{side}", math.nan) for side in ("weight", "expert", "policy"))
        low, high = (logs.get(f"{key}/weight_{end}") for end in ("low", "high"))
        bounds = "" if low is None or high is None else f" [{format_interval((low, high))}]"
        sides = f"expert {expert:.2f}, policy {policy:.2f}"
        parts.append(f"{key.removeprefix('rewards/')} {format_weight(weight)}{bounds} ({sides})")
    line = f"round {logs['irl/round']} weights: {', '.join(parts)}"
    if "irl/expert_first" in logs:
        learned, uniform = logs["irl/expert_first"], logs["irl/expert_first_uniform"]
        line += f"; held-out expert first {learned:.0%}, by equal weights {uniform:.0%}"
    if "irl/effective_sample_size" not in logs:
        return line
    return f"{line}; effective samples {logs['irl/effective_sample_size']:.0f} of {logs['irl/num_samples']}"


def summarize(logs: dict[str, float]) -> str:
    if "irl/round" in logs:
        return _summarize_update(logs)
    shown = [
        f"{key.removeprefix('rewards/').removesuffix('/mean').removeprefix('completions/')} {value:.4g}"
        for key, value in logs.items()
        if isinstance(value, int | float) and not key.endswith(_HIDDEN)
    ]
    return (f"epoch {logs['epoch']:.4g}: " if "epoch" in logs else "") + ", ".join(shown)


class Progress(TrainerCallback):
    """Draws a progress bar on standard error, and prints a short line there for each log."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.bar: Any = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.bar = tqdm(
            total=state.max_steps,
            initial=state.global_step,
            desc=self.label,
            unit="step",
            disable=args.disable_tqdm or not state.is_world_process_zero,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.bar.update()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, logs: dict[str, float], **_: object
    ) -> None:
        if not state.is_world_process_zero:
            return
        if sys.stderr.isatty() or args.disable_tqdm:
            tqdm.write(summarize(logs), file=sys.stderr)
        else:  # a log file: without redrawing the bar after every line
            print(f"\r{summarize(logs)}", file=sys.stderr)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
