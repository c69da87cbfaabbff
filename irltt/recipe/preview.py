"""Show drafts while a recipe's model is still training, so that the user need not wait to see what is coming."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from transformers import TrainerCallback, TrainerState

from irltt.faithfulness.checks import check_text
from irltt.generation.drafting import Drafter
from irltt.generation.watching import SHOWN, show_drafts
from irltt.policies.base import Policy
from irltt.reports.terminal import duration
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

_AFTER = 50  # seconds of training
_DECODING = {"num_beams": 1, "max_new_tokens": 128}


class Preview(TrainerCallback):
    """Writes for the first rows that have no description, once. Greedy decoding leaves the random state as it is."""

    def __init__(self, policy: Policy, examples: Sequence[Example]) -> None:
        self.drafter = Drafter(policy, _DECODING, SHOWN, uses_stand_ins=False)
        self.examples = [each for each in examples if not each.references][:SHOWN]

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self.start, self.first_step = time.monotonic(), state.global_step

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if self.examples and (seconds := time.monotonic() - self.start) > _AFTER:
            examples, self.examples = self.examples, []
            drafts = zip(examples, self.drafter.usual([each.table for each in examples]), strict=True)
            show_drafts((each, check_text(each.table, own.text, own.cut_off).to_dict()) for each, [own] in drafts)
            left = seconds / (state.global_step - self.first_step) * (state.max_steps - state.global_step)
            logger.info("The model is still learning, and this stage needs about %s more.", duration(left))
