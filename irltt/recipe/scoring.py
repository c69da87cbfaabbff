"""A recipe's `scoring`: further metrics, other decoders and paired intervals, all from what its stages saved."""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any

from accelerate import PartialState

from irltt.faithfulness.checks import check_text
from irltt.faithfulness.matching import mentions
from irltt.generation.table_to_text import TableToText
from irltt.metrics.protocols import Scoresheet
from irltt.processes import on_main, shared_map
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.rewards.perplexity import Perplexity
from irltt.rewards.specs import resolve_rewards
from irltt.runtime.fingerprint import digest
from irltt.saved import predictions_file
from irltt.storage import json_lines, write_text
from irltt.tables.example import Example
from irltt.tables.io.predictions import read_predictions

logger = logging.getLogger(__name__)

_TOGETHER = 64
_NEUTRAL = {"length_penalty": 1.0, "no_repeat_ngram_size": 0}  # what a stage decodes with unless it says otherwise


class Scorer:
    def __init__(self, recipe: Recipe, splits: Splits) -> None:
        self.recipe, self.scoring = recipe, recipe.scoring
        self.splits = {name: examples for name in ("validation", "test") if (examples := getattr(splits, name))}

    def completed(self, stage: Stage, result: dict[str, Any]) -> dict[str, Any]:
        """`result` with the further figures. They need no training, so a change of `scoring` only scores again."""
        decoders = self.scoring.decoders
        wanted = digest([self.scoring.metrics, decoders]) if self.scoring.metrics or decoders else None
        if result.get("scoring") == wanted:
            return result
        logger.info("Scoring stage %s", stage.name)
        result = result | {"scoring": wanted, "decoders": {name: {} for name in decoders}}
        for split, examples in self.splits.items():
            result[split] = result[split] | self._figures(self._texts(stage.name, split), examples, result["protocol"])
            for name, settings in decoders.items():
                records = self._decode(stage, split, settings)
                path = predictions_file(self.recipe.folder(stage.name), f"{split}_{name}")
                on_main(write_text, path, json_lines(records))
                texts = [record["text"] for record in records]
                result["decoders"][name][split] = self._figures(texts, examples, result["protocol"])
        return result

    def intervals(self, results: dict[str, Any]) -> dict[str, Any]:
        """Each stage of `compare` less each of its baselines, on the test tables or else the validation tables."""
        if not self.splits:
            return {}
        split, examples = [*self.splits.items()][-1]

        @functools.cache
        def sheet(stage: str, protocol: str) -> Scoresheet:
            return Scoresheet(
                self._texts(stage, split), examples, protocol, list({"parent"} & set(self.scoring.metrics))
            )

        return {
            stage: {
                other: sheet(stage, results[stage]["protocol"]).against(sheet(other, results[stage]["protocol"]))
                for other in others
            }
            for stage, others in self.scoring.compare.items()
        }

    def _texts(self, stage: str, split: str) -> list[str]:
        return read_predictions(predictions_file(self.recipe.folder(stage), split), len(self.splits[split]))

    def _decode(self, stage: Stage, split: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
        examples, args = self.splits[split], self.recipe.config(stage)
        own = {**_NEUTRAL, "num_beams": args.num_beams, **(args.generation_kwargs or {})}
        if all(key in own and own[key] == value for key, value in settings.items()):
            return self._written_already(stage, split)
        reranks = settings.get("candidates", 1) > 1 and stage.reward_funcs
        rewards = resolve_rewards(stage.reward_funcs, self.recipe.path.parent) if reranks else None
        folder = self.recipe.folder(stage.name)
        generator = TableToText.from_pretrained(folder, device=PartialState().device, reward_funcs=rewards)
        settings = {"batch_size": _TOGETHER, "progress": False, **settings}
        return _shared(lambda batch: generator(batch, **settings), examples, lambda example: len(example.table))

    def _written_already(self, stage: Stage, split: str) -> list[dict[str, Any]]:
        """The stage's own texts, as `TableToText` would give them."""
        saved = map(json.loads, predictions_file(self.recipe.folder(stage.name), split).read_bytes().splitlines())
        return [
            {"text": line["text"], **check_text(example.table, line["text"], line["cut_off"])}
            for line, example in zip(saved, self.splits[split], strict=True)
        ]

    def _figures(self, texts: list[str], examples: list[Example], protocol: str) -> dict[str, float]:
        metrics = self.scoring.metrics
        perplexities = [-score for score in _shared(self._fluency, texts, len)] if "perplexity" in metrics else None
        figures = Scoresheet(texts, examples, protocol, list({"parent"} & set(metrics)), perplexities).figures()
        if "omissions" in metrics:
            found = [m for text, e in zip(texts, examples, strict=True) for m in mentions(e.table, text) if m.required]
            figures |= {"omitted": sum(not mention.spans for mention in found), "values": len(found)}
        return figures

    @functools.cached_property
    def _fluency(self) -> Perplexity:
        fluency = Perplexity()
        fluency.to(PartialState().device)
        return fluency


def _shared(work: Callable[[list[Any]], Any], items: list[Any], length: Callable[[Any], int]) -> list[Any]:
    return shared_map(work, items, length=length, batch_size=_TOGETHER, label="Scoring", progress=True)
