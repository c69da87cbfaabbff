"""Choose among a table's candidate texts by the reward that trained the model."""

import logging
from collections.abc import Sequence
from typing import Any

import torch

from irltt.faithfulness.judging.style import HouseStyle
from irltt.rewards.reward_set import NO_TRAINER, Completion, RewardSet
from irltt.rewards.specs import BUILT_IN, resolve_rewards
from irltt.saved import SavedReward

logger = logging.getLogger(__name__)

_WITHOUT_A_LEARNED_REWARD = ("recall", "precision", "repetition")
_NOT_BUILT_IN = "the reward %r is not built in, so candidates are ranked without it (see reward_funcs)"


class Reranker:
    """Picks the best of a table's candidate texts, by the weighted rewards that were saved with the model.

    A new table has no references, so rewards that need them are left out. A user's own reward is never imported from
    a saved model, and counts only if it is passed again in `reward_funcs`.
    """

    def __init__(self, mix: SavedReward, reward_funcs: Any, device: torch.device, style: HouseStyle) -> None:
        given = resolve_rewards(reward_funcs or [])
        known = {name: kind for name, kind in BUILT_IN.items() if mix.is_built_in(name, BUILT_IN)} | given
        weights = {name: weight for name, weight in mix.weights.items() if weight}
        for name in weights.keys() - known.keys():
            logger.warning(_NOT_BUILT_IN, name)
        usable = [name for name in weights if name in known and not getattr(known[name], "needs_references", False)]
        if not usable:
            logger.warning("no learned reward can rank the candidates; using %s", ", ".join(_WITHOUT_A_LEARNED_REWARD))
            usable, weights = list(_WITHOUT_A_LEARNED_REWARD), dict.fromkeys(_WITHOUT_A_LEARNED_REWARD, 1.0)
        self.rewards = RewardSet(resolve_rewards({name: given.get(name) or mix.options.get(name) for name in usable}))
        self.rewards.ranges = {name: extremes for name, extremes in mix.scaling.items() if name in usable}
        self.rewards.to(device)
        self.rewards.use_house_style(style)
        self.weights = torch.tensor([weights[name] for name in usable], dtype=torch.float64)

    def best(self, candidates: Sequence[Completion]) -> int:
        """Return the number of the candidate with the highest reward, or of the first of several that tie."""
        self.rewards.columns = list(candidates[0].example.extra)
        scores = self.rewards.scaled(self.rewards.raw(candidates, None, **NO_TRAINER))
        # A component that does not apply to a candidate neither helps nor harms it.
        totals = (scores - scores.nanmean(0)).nan_to_num(0.0) @ self.weights
        return int(totals.argmax())
