"""`LearnedReward.fit` and `.score`, which work on texts that are written already."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from more_itertools import chunked, map_reduce
from torch import Tensor
from tqdm.auto import tqdm

from irltt.errors import InputError, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.irl.feedback import judged_texts
from irltt.irl.learning import Learning
from irltt.irl.trl_batch import samples_of
from irltt.rewards.reward_set import NO_TRAINER, Completion, RewardSet
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example
from irltt.tables.feedback import WITH_SAMPLES, has_demonstration
from irltt.tables.linearize import linearize
from irltt.tables.prompts import completion_for, demonstrations, last_words, prompt_of
from irltt.tables.records import to_example

if TYPE_CHECKING:
    from irltt.irl.reward import LearnedReward

_TEXTS_IN_A_CALL = 64
_NOTHING_TO_COMPARE = (
    "no text is judged better than another, so there is nothing to fit; give the columns chosen and rejected, a label "
    "or a rating that varies, or a sheet with your edits or with both a yes and a no. For demonstrations alone, use "
    "IRLTrainer"
)


def fit(reward: "LearnedReward", dataset: Any, tokenizer: Any) -> None:
    examples = read_examples(dataset, saved=WITH_SAMPLES, purpose="train", finds_prompts=True, expects_feedback=True)
    texts, shown = judged_texts(examples), [each for each in examples if each.references and _samples(each)]
    if reward.is_new and reward.rewards.uses_house_style and not reward.rewards.house_style:
        reward.rewards.use_house_style(HouseStyle.learn([*filter(has_demonstration, examples)] or examples))
    before = reward.to_saved(), reward.learning
    learning, scorer = reward.start_learning(), _Scorer(reward, tokenizer)
    try:
        if not learning.learn_from_feedback(texts, lambda own: scorer([each[:2] for each in own])) and not shown:
            raise InputError(_NOTHING_TO_COMPARE)
        if shown:
            _fit_demonstrations(learning, shown, scorer)
    except BaseException:
        reward.restore(before[0])
        reward.learning = before[1]
        raise
    reward.learning = before[1] and learning  # without one, the weights are now fixed


def _samples(example: Example) -> list[str]:
    with located("the column 'samples'"):
        return demonstrations(example.extra.get("samples"))


def _fit_demonstrations(learning: Learning, examples: Sequence[Example], scorer: "_Scorer") -> None:
    groups = [[each.references[0], *_samples(each)] for each in examples]
    size = min(map(len, groups))
    rows = [(example, text) for example, group in zip(examples, groups, strict=True) for text in group[:size]]
    texts = scorer(rows).unflatten(0, (len(groups), size))
    scores = learning.as_scores(texts, torch.ones_like(texts[:, 1:, 0]), list(range(len(groups))), share=1.0)
    learning.learn(scores, scores, len(groups))


class _Scorer:
    """Scores texts with their examples. A new reward takes its scales from the first that it meets."""

    def __init__(self, reward: "LearnedReward", tokenizer: Any) -> None:
        self.reward, self.tokenizer = reward, tokenizer

    def __call__(self, rows: Sequence[tuple[Example, str]]) -> Tensor:
        rewards = self.reward.rewards
        texts = [completion_of(example, text, rewards) for example, text in rows]
        rewards.columns = list(dict.fromkeys(name for each in texts for name in each.example.extra))
        if self.tokenizer:
            texts = [replace(each, ids=self.tokenizer.encode(each.text, add_special_tokens=False)) for each in texts]
        parts = tqdm(list(chunked(texts, _TEXTS_IN_A_CALL)), "Scoring the texts", leave=False, delay=2)
        raw = torch.cat([rewards.raw(part, **NO_TRAINER) for part in parts])
        rewards.calibrate(raw, rewards.uncalibrated if self.reward.is_new else [])
        return rewards.scaled(raw)


def completion_of(example: Example, text: str, rewards: RewardSet) -> Completion:
    """Give a text the form of a sample. It is compared only with references that nobody has judged."""
    judged = {each["text"] for each in example.feedback}
    references = [each for each in example.references if each != text and each not in judged]
    if not (prompt := prompt_of(example.table)):
        return Completion(example, text, [], linearize(example.table), references)
    columns = {name: [cell] for name, cell in ({"references": references} | example.extra).items()}
    return samples_of([(prompt, completion_for(prompt, text), [])], columns, rewards, None)[0]


def score(
    reward: "LearnedReward", prompts: Any, completions: Any, tables: Any, columns: Mapping[str, Any]
) -> list[float]:
    given = {
        "completions": completions,
        "prompts": prompts,
        "table": columns.get("table") if tables is None else tables,
    }
    lists = _as_lists(dict(columns) | {name: values for name, values in given.items() if values is not None})
    if not (completions := lists.pop("completions")):
        return []
    ids, rewards = lists.pop("completion_ids", [[]] * len(completions)), reward.rewards
    if "table" in lists:
        lists["table"] = [to_example(table, "").table for table in lists["table"]]
    if "prompts" in lists:
        prompts = lists.pop("prompts")
        answers = [completion_for(p, c) if isinstance(c, str) else c for p, c in zip(prompts, completions, strict=True)]
        texts = samples_of(list(zip(prompts, answers, ids, strict=True)), lists, rewards, None)
    elif "table" in lists:
        texts, rewards.columns = _described(lists, completions, ids), list(lists.keys() - {"table", "references"})
    else:
        raise InputError("give the prompts or the tables that the completions are for")
    scores, totals = rewards.scaled(rewards.raw(texts, **NO_TRAINER)), [math.nan] * len(texts)
    for rows in map_reduce(range(len(texts)), lambda row: texts[row].prompt).values():
        for row, total in zip(rows, reward.totals(scores[rows]).tolist(), strict=True):
            totals[row] = total
    return totals


def _described(lists: Mapping[str, list[Any]], completions: list[Any], ids: list[Any]) -> list[Completion]:
    rows = ({name: values[row] for name, values in lists.items()} for row in range(len(completions)))
    examples = [to_example(row, str(number)) for number, row in enumerate(rows)]
    return [
        Completion(example, last_words(text), own, linearize(example.table), example.references)
        for example, text, own in zip(examples, completions, ids, strict=True)
    ]


def _as_lists(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    for name in ("completions", *given):
        if isinstance(given.get(name), str | Mapping) or not hasattr(given.get(name), "__len__"):
            raise InputError(f"{name} must be a list with an entry for each text")
        if len(given[name]) != len(given["completions"]):
            raise InputError(f"{name} has {len(given[name])} entries for {len(given['completions'])} completions")
    for text in (text for text in given["completions"] if not isinstance(text, str | list)):
        raise InputError(f"a completion must be a text, or a list of messages; got {text!r:.40}")
    return {name: own.to_dict("records") if hasattr(own, "columns") else list(own) for name, own in given.items()}
