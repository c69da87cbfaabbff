"""Score texts with several rewards at once."""

import asyncio
import functools
import inspect
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.pretrained.scoring_model import ScoringModel
from irltt.rewards.judged import JudgedReward
from irltt.rewards.lexical import Voice
from irltt.rewards.reward_model import RewardModel
from irltt.rewards.specs import Reward, is_built_in
from irltt.tables.example import Example
from irltt.tables.prompts import completion_for, prompt_of

# What rewards are passed for their logs where no trainer calls them.
NO_TRAINER: dict[str, Any] = {"trainer_state": None, "log_metric": lambda *_: None, "log_extra": lambda *_: None}


@dataclass
class Completion:
    """A text that describes a table, with all that a reward may ask about it. The policy or an expert wrote it."""

    example: Example
    text: str
    ids: list[int]
    prompt: str
    references: list[str]  # for an expert's text, the other references
    as_given: Any = None  # from one of TRL's trainers: the prompt and the completion, as it passed them

    def in_trl_form(self) -> tuple[Any, Any] | None:
        """The prompt and the text, each a string or a conversation; or `None` for the description of a table."""
        prompt = prompt_of(self.example.table)
        return self.as_given or ((prompt, completion_for(prompt, self.text)) if prompt else None)


class RewardSet:
    """Scores texts with several named rewards, and checks what each of them returns.

    The scores form a matrix with a row for each text and a column for each reward. It holds NaN where a reward does
    not apply to a text.

    Args:
        rewards: The reward functions by name, as `resolve_rewards` returns them.
        columns: The data's extra columns. A reward gets each as a keyword, with `None` where a table lacks it.
    """

    def __init__(self, rewards: Mapping[str, Reward], columns: Sequence[str] = ()) -> None:
        self.rewards = dict(rewards)
        self.names = list(rewards)
        self.columns = list(columns)
        self.ranges: dict[str, tuple[float, float]] = {}  # the raw scores that are scaled to 0 and 1, by reward
        self.house_style = HouseStyle()

    def to(self, device: torch.device) -> None:
        for reward in self.rewards.values():
            if isinstance(reward, ScoringModel):
                reward.to(device)
            elif isinstance(reward, JudgedReward):
                reward.judge.entailment.to(device)

    def use_house_style(self, style: HouseStyle) -> None:
        """Tell `voice`, and the rewards that hold a judge, which phrases are the user's own."""
        self.house_style = style
        for reward in self.rewards.values():
            if isinstance(reward, JudgedReward):
                reward.judge.house_style = style
            elif isinstance(reward, Voice):
                reward.house_style = style

    def use_chat_template_kwargs(self, options: dict[str, Any]) -> None:
        for reward in self.rewards.values():
            if isinstance(reward, RewardModel):
                reward.chat_template_kwargs = options

    @property
    def uses_house_style(self) -> bool:
        return any(isinstance(reward, JudgedReward | Voice) for reward in self.rewards.values())

    @functools.cached_property
    def needing_tables(self) -> list[str]:
        """The names of the built-in rewards that cannot score the answer to a prompt."""
        built_in = {name: reward for name, reward in self.rewards.items() if is_built_in(reward)}
        return [name for name, reward in built_in.items() if "tables" in inspect.signature(reward).parameters]

    @property
    def needing_references(self) -> list[str]:
        """The names of the rewards that score only texts with references."""
        return [name for name, reward in self.rewards.items() if getattr(reward, "needs_references", False)]

    @property
    def uncalibrated(self) -> list[str]:
        """The names of the rewards that need scaling and have no range yet."""
        scaled = [name for name, reward in self.rewards.items() if getattr(reward, "needs_scaling", False)]
        return [name for name in scaled if name not in self.ranges]

    def raw(self, completions: Sequence[Completion], wanted: Tensor | None = None, **context: Any) -> Tensor:
        """Return the matrix of unscaled scores.

        `wanted` is a boolean matrix of the same shape; where it is false, the reward is not called and the score is
        NaN. `context` holds further keywords for every reward.
        """
        scores = torch.full((len(completions), len(self.names)), torch.nan, dtype=torch.float64)
        for column, name in enumerate(self.names):
            rows = list(range(len(completions))) if wanted is None else wanted[:, column].nonzero()[:, 0].tolist()
            if name in self.needing_references:
                rows = [row for row in rows if completions[row].references]
            if rows:
                own, reward = [completions[row] for row in rows], self.rewards[name]
                with located(f"reward {name!r}"):
                    values = _call(reward, self._arguments(own, is_built_in(reward)) | context)
                    scores[rows, column] = _checked(values, own)
        return scores

    def calibrate(self, raw: Tensor, names: Sequence[str]) -> None:
        """Widen the range of each of these rewards to the lowest and the highest of its scores in `raw`."""
        for name in names:
            column = raw[:, self.names.index(name)]
            known = [*column[~column.isnan()].tolist(), *self.ranges.get(name, ())]
            self.ranges[name] = (min(known, default=0.0), max(known, default=1.0))

    def scaled(self, raw: Tensor) -> Tensor:
        """Map each recorded range onto the range from 0 to 1 (eq. 9 of Ghosh et al. 2021).

        Scores outside it are clipped, or one garbled sample would outweigh its whole batch.
        """
        scores = raw.clone()
        for name, (low, high) in self.ranges.items():
            column = self.names.index(name)
            scores[..., column] = ((raw[..., column] - low) / (high - low or 1)).clamp(0, 1)
        return scores

    def _arguments(self, completions: Sequence[Completion], is_built_in: bool) -> dict[str, Any]:
        examples = [item.example for item in completions]
        columns = {name: [example.extra.get(name) for example in examples] for name in self.columns}
        arguments = columns | {
            "completions": [item.text for item in completions],
            "tables": [example.table for example in examples],
            "references": [item.references for item in completions],
            "prompts": [item.prompt for item in completions],
            "completion_ids": [item.ids for item in completions],
            "id": [example.id for example in examples],
            "category": [example.category for example in examples],
        }
        pairs = [] if is_built_in else [pair for item in completions if (pair := item.in_trl_form())]
        if not pairs:
            return arguments
        # As in TRL, prompts and completions are in the data's own form, and each column keeps its name.
        prompts, answers = map(list, zip(*pairs, strict=True))
        return arguments | columns | {"prompts": prompts, "completions": answers}


def _call(reward: Reward, arguments: dict[str, Any]) -> Any:
    """Call a reward with the keywords that it names, or with all of them if it takes `**kwargs`."""
    signature = inspect.signature(reward)
    takes_all = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    given = {name: value for name, value in arguments.items() if takes_all or name in signature.parameters}
    try:
        signature.bind(**given)
    except TypeError as error:
        raise InputError(f"{error}; a reward is called with the keywords {', '.join(arguments)}") from error
    values = reward(**given)
    return asyncio.run_coroutine_threadsafe(values, _event_loop()).result() if inspect.iscoroutine(values) else values


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """The loop for asynchronous rewards. It lasts, as their clients expect, and a notebook's own does not block it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _checked(values: Any, completions: Sequence[Completion]) -> Tensor:
    ids = [item.example.id for item in completions]
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple):
        raise InputError(f"returned {values!r:.40}; return a list with a number or None for each text")
    if len(values) != len(ids):
        raise InputError(f"returned the wrong length: {len(values)} values for {len(ids)} texts")
    if completions[0].in_trl_form():  # TRL takes NaN for None
        values = [None if value != value else value for value in values]
    for value, table in zip(values, ids, strict=True):
        if value is not None and not (hasattr(value, "__float__") and math.isfinite(value)):
            shown = "NaN" if value != value else f"{value!r:.40}"
            cure = "return a finite number, or None if it does not apply"
            raise InputError(f"returned {shown} for table {table!r}; {cure}")
    return torch.tensor([math.nan if value is None else float(value) for value in values], dtype=torch.float64)
