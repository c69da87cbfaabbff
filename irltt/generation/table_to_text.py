"""`TableToText`: describe tables with a trained model, and check the descriptions."""

import logging
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from tqdm.auto import tqdm

from irltt.faithfulness.checks import Case, check_cases
from irltt.faithfulness.judging.judge import Judge, as_judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.reranking import Reranker
from irltt.model_files import require_whole
from irltt.policies.base import Policy
from irltt.policies.decoding import check_tokens, checked_for_a_call, checked_types, refusals
from irltt.policies.describing import by_length, check_room, warn_of_unknown_characters
from irltt.policies.languages import language_settings
from irltt.policies.loading import load_policy
from irltt.pretrained import find_file, hub_arguments, loading
from irltt.rewards.reward_set import Completion
from irltt.saved import TOKENIZER, WEIGHTS_FILE, SavedModel, SavedReward
from irltt.tables.columns import Columns
from irltt.tables.example import Example
from irltt.tables.io.readers import read_examples
from irltt.tables.io.sources import is_one_table

logger = logging.getLogger(__name__)


class TableToText:
    """Describes tables with a trained model, and checks each description against its table.

    Make one with `from_pretrained`, and call it on one table or on many.

    Example:
        >>> from irltt import IRLConfig, IRLTrainer
        >>> data = [{"name": name, "text": f"{name} is a lamp."} for name in ("Alva", "Brio", "Cora", "Dag", "Elin")]
        >>> args = IRLConfig("lamps", stage="mle", max_steps=20, save_strategy="no")
        >>> _ = IRLTrainer("pointer-generator", args, train_dataset=data).train()
        >>> TableToText.from_pretrained("lamps")({"name": "Freja"})
        {'text': 'Freja is a lamp.', 'missing': [], 'unsupported': [], 'problems': []}
    """

    def __init__(self, policy: Policy, mix: SavedReward, columns: Columns, reward_funcs: Any = None) -> None:
        self.policy, self._mix, self.columns, self._reward_funcs = policy, mix, columns, reward_funcs
        self.model, self.tokenizer = policy.model, policy.tokenizer
        self.reward_weights = mix.weights  # those that trained it; empty after maximum likelihood alone
        self.house_style = HouseStyle()
        self.judge: Judge | None = None

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        device: Any = None,
        reward_funcs: Any = None,
        judge: Any = False,
        **kwargs: Any,
    ) -> "TableToText":
        """Load from a folder or the Hub.

        Args:
            device: By default, a GPU if there is one.
            reward_funcs: The user's own rewards, if they are to rank candidates. Loading never imports them.
            judge: `True` has the default `Judge` read each text, with the house style that the model saved. A model's
                name or folder chooses another, and a `Judge` is used as it is.
            kwargs: For Transformers, such as `revision`, `token` or `dtype`.
        """
        name, hub = os.path.expanduser(name), hub_arguments(kwargs)
        with loading(name):
            require_whole(name, (WEIGHTS_FILE, *(TOKENIZER if "tokenizer" in kwargs else ())), **hub)
        policy, saved = load_policy(name, **kwargs), SavedModel.find(name, **hub)
        if saved is None:
            logger.warning("%s was not trained by irltt, and may not know how to describe a table", name)
            policy.set_decoding(num_beams=3, max_new_tokens=128)
        elif "tgt_lang" in kwargs:
            policy.model.generation_config.update(**language_settings(policy.tokenizer))
        policy.model.eval().to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        mix = SavedReward.load(str(file)) if (file := find_file(name, WEIGHTS_FILE, **hub)) else SavedReward({})
        if saved and saved.has_reward and not file:
            logger.warning("%s: %s is missing, so candidates cannot be ranked by its reward", name, WEIGHTS_FILE)
        generator = cls(policy, mix, Columns(**saved.columns) if saved else Columns(), reward_funcs)
        generator.house_style = HouseStyle.from_pretrained(name, **hub) if saved else HouseStyle()
        generator.judge = as_judge(judge, generator.house_style, policy.model.device) if judge else None
        return generator

    def __call__(
        self,
        tables: Any,
        *,
        candidates: int | None = None,
        block_loops: bool | None = None,
        batch_size: int = 16,
        progress: bool = True,
        explain: bool = False,
        **settings: Any,
    ) -> Any:
        """Give `{"text", "missing", "unsupported", "problems"}` for one table, and a list of those for many.

        With a judge, each result also has the further keys that `Judge` gives.

        Args:
            tables: A dict, a list of slots, or anything that `load_tables` takes.
            candidates: Write this many texts for a table, and keep the best by the learned reward. By default as
                saved with the model, or else 1.
            block_loops: Forbid a text to repeat a run of its own words. By default as saved, or else off.
            batch_size: How many tables are decoded together. It does not change the texts.
            progress: Show a progress bar when the work takes over a second.
            explain: Add the key "findings", which gives each finding's column and its place in the text.
            settings: Changes to the saved decoding settings, such as `num_beams` or `max_new_tokens`.
        """
        checked_types({"candidates": candidates, "block_loops": block_loops, "batch_size": batch_size})
        settings = checked_for_a_call(settings)
        check_tokens(settings, self.policy.vocabulary_size)
        candidates = candidates or getattr(self.model.generation_config, "candidates", None) or 1
        policy = self.policy.also_stopping_at(settings.get("eos_token_id"))
        examples = read_examples(tables, saved=self.columns)
        lengths = [self.fitting_length(example, settings) for example in examples]
        warn_of_unknown_characters(self.policy, examples)
        texts, cut_off = [""] * len(examples), [False] * len(examples)
        with tqdm(
            total=len(examples), desc="Describing", unit="table", disable=not progress, leave=False, delay=1
        ) as bar:
            for batch in by_length(lengths, max(1, batch_size // candidates)):
                chosen = self._write(policy, [examples[index] for index in batch], candidates, block_loops, settings)
                for index, item in zip(batch, chosen, strict=True):
                    texts[index], cut_off[index] = item.text, policy.is_cut_off(item.ids)
                bar.update(len(batch))
        cases = list(map(Case, [example.table for example in examples], texts, cut_off))
        results = check_cases(cases, self.judge, explain, progress)
        return results[0] if is_one_table(tables) else results

    def fitting_length(self, example: Example, settings: dict[str, Any]) -> int:
        length = self.policy.input_length(example.table)
        check_room(
            self.policy, example, length, settings.get("max_new_tokens") or self.model.generation_config.max_new_tokens
        )
        return length

    def _write(
        self, policy: Policy, examples: Sequence[Example], candidates: int, block_loops: bool | None, settings: Any
    ) -> list[Completion]:
        tables = [example.table for example in examples]
        with refusals((ValueError, TypeError, ImportError) if settings else ()):
            options = [[ids] for ids in policy.generate(tables, block_loops, **settings)]
        if candidates > 1:  # the usual text stays a candidate, so the choice is never worse by the reward
            wider = settings | {"num_beams": candidates, "num_return_sequences": candidates}
            for index, ids in enumerate(policy.generate(tables, block_loops, **wider)):
                if ids not in (own := options[index // candidates]) and len(own) < candidates:
                    own.append(ids)
        texts = [
            [
                Completion(example, policy.decode(example.table, ids), ids, policy.prompt(example.table), [])
                for ids in own
            ]
            for example, own in zip(examples, options, strict=True)
        ]
        return [self._reranker.best(own) if len(own) > 1 else own[0] for own in texts]

    @cached_property
    def _reranker(self) -> Reranker:
        return Reranker(self._mix, self._reward_funcs, self.model.device, self.house_style)
