"""Compute what a recipe's `scoring` asks for: further metrics, other decoders and paired intervals."""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any

import torch
from accelerate import PartialState

from irltt.errors import InputError
from irltt.faithfulness.checks import Case, check_cases
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.matching import mentions
from irltt.generation.table_to_text import TableToText
from irltt.metrics.names import JUDGED
from irltt.metrics.perplexity import LanguageModel
from irltt.metrics.protocols import Scoresheet
from irltt.pretrained.saved import predictions_file
from irltt.processes import on_main, shared_map
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.rewards.specs import resolve_rewards
from irltt.sheets.predictions import read_predictions
from irltt.storage.files import json_lines, write_text
from irltt.storage.resuming import digest
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

_BATCH_SIZE = 64
_NEUTRAL = {"length_penalty": 1.0, "no_repeat_ngram_size": 0}  # what a stage decodes with unless it says otherwise


class Scorer:
    """Scores finished stages from the models and predictions that they saved, so nothing has to train again."""

    def __init__(self, recipe: Recipe, splits: Splits) -> None:
        self.recipe, self.scoring = recipe, recipe.scoring
        self.splits = {name: examples for name in ("validation", "test") if (examples := getattr(splits, name))}
        self._extra_metrics = ["parent"] if "parent" in self.scoring.metrics else []
        self._is_judged = not set(JUDGED).isdisjoint(self.scoring.metrics)
        self._all_splits = splits

    def completed(self, stage: Stage, result: dict[str, Any]) -> dict[str, Any]:
        """Return a stage's `result` with the figures that `scoring` asks for, unless it already has them."""
        decoders = self.scoring.decoders
        asked = [self.scoring.metrics, decoders, *([self.scoring.judge] if self._is_judged else [])]
        wanted = digest(asked) if any(asked) else None
        if result.get("scoring") == wanted:
            return result
        logger.info("Scoring stage %s", stage.name)
        result = result | {"scoring": wanted, "decoders": {name: {} for name in decoders}}
        for split, examples in self.splits.items():
            records = self._judged(self._records(stage.name, split), examples)
            if self._is_judged:  # the report then marks the doubtful sentences
                on_main(write_text, predictions_file(self.recipe.folder(stage.name), split), json_lines(records))
            result[split] = result[split] | self._figures(records, examples, result["protocol"])
            for name, settings in decoders.items():
                records = self._judged(self._decode(stage, split, settings), examples)
                path = predictions_file(self.recipe.folder(stage.name), f"{split}_{name}")
                on_main(write_text, path, json_lines(records))
                result["decoders"][name][split] = self._figures(records, examples, result["protocol"])
        return result

    def has_lost_texts(self, stage: Stage) -> bool:
        """Whether a file of the texts that a finished stage wrote is missing or cut short."""
        try:
            for split in self.splits:
                self._texts(stage.name, split)
        except InputError:
            return True
        return False

    def intervals(self, results: dict[str, Any]) -> dict[str, Any]:
        """Return the difference between each stage in `compare` and each of its baselines, with a paired interval.

        The differences are measured on the test tables or, if there are none, on the validation tables.
        """
        if not self.splits:
            return {}
        split, examples = [*self.splits.items()][-1]

        @functools.cache
        def sheet(stage: str, protocol: str) -> Scoresheet:
            judged = self._records(stage, split) if self._is_judged else None
            return Scoresheet(self._texts(stage, split), examples, protocol, self._extra_metrics, judged=judged)

        intervals = {}
        for stage, baselines in self.scoring.compare.items():
            protocol = results[stage]["protocol"]
            intervals[stage] = {other: sheet(stage, protocol).against(sheet(other, protocol)) for other in baselines}
        return intervals

    def _texts(self, stage: str, split: str) -> list[str]:
        return read_predictions(predictions_file(self.recipe.folder(stage), split), len(self.splits[split]))

    def _records(self, stage: str, split: str) -> list[dict[str, Any]]:
        return list(map(json.loads, predictions_file(self.recipe.folder(stage), split).read_bytes().splitlines()))

    def _judged(self, records: list[dict[str, Any]], examples: list[Example]) -> list[dict[str, Any]]:
        """Add the judge's results to the records of a split's texts, if a metric needs them."""
        if not self._is_judged:
            return records
        results = _shared(self._judge.check, _cases(records, examples), lambda case: len(case.text))
        return [record | check.to_dict() for record, check in zip(records, results, strict=True)]

    def _decode(self, stage: Stage, split: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
        """Generate a split's texts with other decoding settings, unless the stage itself used the same ones."""
        examples, args = self.splits[split], self.recipe.config(stage)
        own = {**_NEUTRAL, **args.decoding, "candidates": 1}  # a stage's own scores never choose among candidates
        settings = {"candidates": 1, **settings}
        if all(key in own and own[key] == value for key, value in settings.items()):
            checks = check_cases(_cases(self._records(stage.name, split), examples))
            return [check.to_dict(explain=False) for check in checks]
        reranks = (settings["candidates"] or 1) > 1 and stage.reward_funcs
        rewards = resolve_rewards(stage.reward_funcs, self.recipe.path.parent) if reranks else None
        folder = self.recipe.folder(stage.name)
        generator = TableToText.from_pretrained(folder, device=PartialState().device, reward_funcs=rewards)
        settings = {"batch_size": _BATCH_SIZE, "progress": False, **settings}
        half = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(args.mixed_precision)
        with torch.autocast(generator.model.device.type, half, enabled=half is not None):  # as the stage decoded
            return _shared(lambda batch: generator(batch, **settings), examples, lambda example: len(example.table))

    def _figures(self, records: list[dict[str, Any]], examples: list[Example], protocol: str) -> dict[str, float]:
        metrics, texts = self.scoring.metrics, [record["text"] for record in records]
        perplexities = _shared(self._language_model.perplexities, texts, len) if "perplexity" in metrics else None
        judged = records if self._is_judged else None
        figures = Scoresheet(texts, examples, protocol, self._extra_metrics, perplexities, judged).figures()
        if "omissions" in metrics:
            found = [m for text, e in zip(texts, examples, strict=True) for m in mentions(e.table, text) if m.required]
            figures |= {"omitted": sum(not mention.spans for mention in found), "values": len(found)}
        return figures

    @functools.cached_property
    def _language_model(self) -> LanguageModel:
        model = LanguageModel()
        model.to(PartialState().device)
        return model

    @functools.cached_property
    def _judge(self) -> Judge:
        style = self._all_splits.house_style
        return Judge.from_pretrained(
            self.scoring.judge, house_style=style, always_true=self.scoring.always_true, device=PartialState().device
        )


def _cases(records: list[dict[str, Any]], examples: list[Example]) -> list[Case]:
    """Pair saved texts with their tables. A stage's records have the key "cut_off", and a decoder's that problem."""
    return [
        Case(example.table, record["text"], record.get("cut_off", "cut_off" in record.get("problems", ())))
        for record, example in zip(records, examples, strict=True)
    ]


def _shared(work: Callable[[list[Any]], Any], items: list[Any], length: Callable[[Any], int]) -> list[Any]:
    """Apply `work` to batches of `items`, with the batches divided among the processes."""
    return shared_map(work, items, length=length, batch_size=_BATCH_SIZE, label="Scoring", progress=True)
