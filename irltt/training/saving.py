"""Write a stage's model, with all that must travel with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from irltt.metrics.names import SCORES
from irltt.policies.adapters import merged
from irltt.policies.base import Policy
from irltt.pretrained.saved import SavedModel
from irltt.tables.columns import Columns
from irltt.training.config import IRLConfig


class ModelWriter:
    """Writes a generator's folder: the files that describe the model, and the model itself."""

    def __init__(
        self,
        policy: Policy,
        args: IRLConfig,
        origin: SavedModel,
        columns: Columns,
        validation_id: str,
    ) -> None:
        self.policy, self.args, self.validation_id = policy, args, validation_id
        is_usual = policy.prompt_format == type(policy).prompt_format and not args.prompt_format
        prompt_format = None if is_usual else policy.prompt_format.to_dict()
        self.origin = replace(origin, kind=policy.kind, columns=columns.to_dict(), prompt_format=prompt_format)
        self.origin.chat_template_kwargs = policy.chat_template_kwargs

    def write_description(
        self, folder: Path, scores: dict[str, float], facts: dict[str, Any], card: dict[str, Any]
    ) -> None:
        """Write irltt's own files and the decoding settings, with `facts` about the stage, such as its steps."""
        stage = {
            "stage": self.args.stage,
            **facts,
            "guided": self.args.guided,
            "validation_id": self.validation_id,
            "protocol": self.args.protocol,
        }
        if validation := {name: scores[name] for name in SCORES if name in scores}:
            stage["validation"] = validation
        stages = [*self.origin.stages, stage]
        replace(self.origin, linearization=self.policy.linearization, stages=stages, card=card).save(folder)
        self.policy.model.generation_config.save_pretrained(folder)  # PEFT would not save it
        if self.policy.prompt_format.num_examples:
            self.policy.examples.save(folder)

    def write_model(self, folder: Path) -> None:
        """Write the tokenizer and the weights: an adapter by itself, unless it is to be merged."""
        if self.policy.adapter is None:
            self.policy.model.save_pretrained(folder)
        else:
            (merged(self.policy) if self.args.merge_adapter else self.policy.adapter).save_pretrained(folder)
        self.policy.tokenizer.save_pretrained(folder)
