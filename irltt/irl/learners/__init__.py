"""The built-in weight learners, and what turns a user's `weight_learner` into one."""

import inspect
from pathlib import Path

from irltt.errors import InputError, located, unknown
from irltt.irl.learner import WeightLearner
from irltt.irl.learners.conditional import ConditionalLearner
from irltt.irl.learners.paper import PaperLearner
from irltt.irl.learners.shortfall import ShortfallLearner
from irltt.settings.importing import import_object

LearnerSpec = str | type[WeightLearner] | WeightLearner

LEARNERS: dict[str, type[WeightLearner]] = {
    "paper": PaperLearner,
    "shortfall": ShortfallLearner,
    "conditional": ConditionalLearner,
}


def check_learner_name(spec: LearnerSpec) -> None:
    if isinstance(spec, str) and ":" not in spec and spec not in LEARNERS:
        raise InputError(f"{unknown('weight_learner', spec, LEARNERS)} (your own is written 'file.py:Class')")


def resolve_learner(spec: LearnerSpec, folder: Path = Path()) -> WeightLearner:
    """`spec` is a built-in's name, "module:Class", "file.py:Class" (from `folder`), a class or an instance."""
    with located("weight_learner"):
        if isinstance(spec, str):
            spec = LEARNERS.get(spec) or import_object(spec, folder)
        learner = spec() if inspect.isclass(spec) and not inspect.isabstract(spec) else spec
        if not isinstance(learner, WeightLearner):
            raise InputError(f"expected a subclass of irltt.WeightLearner that has the method update, got {spec!r:.60}")
    return learner


def learner_name(learner: WeightLearner) -> str:
    """What stands for the learner in the saved settings, which can hold no object."""
    kind = type(learner)
    return next((name for name, known in LEARNERS.items() if known is kind), f"{kind.__module__}:{kind.__qualname__}")
