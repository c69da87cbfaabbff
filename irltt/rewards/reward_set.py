"""Score texts with several rewards at once."""

import asyncio
import functools
import inspect
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.pretrained.scoring_model import ScoringModel
from irltt.rewards.judged import Fluency, JudgedReward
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

    @property
    def repeats_a_reference(self) -> bool:
        return self.text.strip() in map(str.strip, self.references)


class NoScore(BaseException):
    """Ends a reward's call and leaves its texts without scores. It must get past the reward's `except Exception`."""


@dataclass
class Batch:
    """Texts that each reward scores in one call. The fields are the arguments of `RewardSet.raw`."""

    completions: Sequence[Completion]
    context: Mapping[str, Any]
    wanted: Tensor | None = None


@dataclass
class _Call:
    """One reward's answer for some rows of a batch. That of an asynchronous reward is at first a coroutine."""

    name: str
    batch: Batch
    rows: list[int]
    column: Tensor  # of the batch's matrix
    values: Any

    def finish(self) -> None:
        with _scoring(self.name):
            values = self.values.result() if isinstance(self.values, Future) else self.values
            self.column[self.rows] = _checked(values, [self.batch.completions[row] for row in self.rows])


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
        self.process = os.getpid()  # in any other process, this is a copy

    def to(self, device: torch.device) -> None:
        for reward in self.rewards.values():
            if isinstance(reward, ScoringModel | JudgedReward | Fluency):
                reward.to(device)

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
        return self.raw_together(Batch(completions, context, wanted))[0]

    def raw_together(self, *batches: Batch) -> list[Tensor]:
        """Return each batch's unscaled scores. The asynchronous rewards of all batches run side by side.

        As in TRL, they start after the others have ended, so that no reward has to be safe for threads.
        """
        shapes = [(len(batch.completions), len(self.names)) for batch in batches]
        matrices, waiting = [torch.full(shape, torch.nan, dtype=torch.float64) for shape in shapes], []
        with ExitStack() as unstarted:
            for call in chain.from_iterable(map(self._calls, batches, matrices)):
                if inspect.iscoroutine(call.values):
                    unstarted.callback(call.values.close)
                    waiting.append(call)
                else:
                    call.finish()
            unstarted.pop_all()
        _finish_side_by_side(waiting)
        return matrices

    def _calls(self, batch: Batch, scores: Tensor) -> Iterator[_Call]:
        for column, (name, reward) in enumerate(self.rewards.items()):
            if rows := self._rows_to_score(batch, column):
                arguments = self._arguments([batch.completions[row] for row in rows], is_built_in(reward))
                with _scoring(name):
                    yield _Call(name, batch, rows, scores[:, column], _call(reward, {**arguments, **batch.context}))

    def _rows_to_score(self, batch: Batch, column: int) -> list[int]:
        texts, wanted = batch.completions, batch.wanted
        rows = list(range(len(texts))) if wanted is None else wanted[:, column].nonzero()[:, 0].tolist()
        return [row for row in rows if texts[row].references] if self.names[column] in self.needing_references else rows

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
    return reward(**given)


@contextmanager
def _scoring(name: str) -> Iterator[None]:
    with suppress(NoScore), located(f"reward {name!r}"):
        yield


def _finish_side_by_side(calls: Sequence[_Call]) -> None:
    with ExitStack() as running:  # if one fails, the others stop
        for call in calls:
            call.values = asyncio.run_coroutine_threadsafe(call.values, _event_loop())
            running.callback(call.values.cancel)
        for call in calls:
            call.finish()


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """The loop for asynchronous rewards. It lasts, as their clients expect, and a notebook's own does not block it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _checked(values: Any, completions: Sequence[Completion]) -> Tensor:
    ids = [item.example.id for item in completions]
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Sequence) or isinstance(values, str | bytes):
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
