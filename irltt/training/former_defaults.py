"""The defaults under which a checkpoint from before `irltt_state` 3 began. It resumes under them."""

from collections.abc import Mapping
from typing import Any

from irltt.storage.resuming import digest
from irltt.training.config import IRLConfig

# Its fingerprint leaves out a setting that had one of these values.
FORMER_DEFAULTS = {"weight_learner": "paper", "epochs_per_round": 5, "metric_for_best_model": "f1"}
_UNSHORTENED_AND_UNSCALED = {"min_rounds": 1, "reward_scale": 1.0}
_FORMER_SCHEDULE = {"steps_per_round": 10, "weight_updates_per_round": 1, "num_weight_samples": 64}  # the conditional


def inherited_settings(state: Mapping[str, Any], args: IRLConfig) -> dict[str, Any]:
    """Return what the checkpoint's run had in the place of today's defaults. A run passes that on as it resumes."""
    if "inherited" in state:
        return state["inherited"]
    stored = state["fingerprint"]
    former: dict[str, Any] = {"weight_learner": "paper"} if "weight_learner" not in stored else {}
    if stored.get("weight_learner") == digest("conditional"):
        former = {name: value for name, value in _FORMER_SCHEDULE.items() if stored.get(name) == digest(value)}
    unset = {name: value for name, value in former.items() if getattr(args, name) == getattr(IRLConfig, name)}
    return _UNSHORTENED_AND_UNSCALED | unset
