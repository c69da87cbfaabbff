"""Write a stage's model, with all that must travel with it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from irltt.hub.card import CARD_FILE, is_users_own, write_card
from irltt.metrics.names import SCORES
from irltt.policies.adapters import merged
from irltt.policies.base import Policy
from irltt.saved import ADAPTER, RESULTS_FILE, WEIGHTS_FILE, WHOLE_MODEL, SavedModel, SavedReward, files_of
from irltt.tables.columns import Columns
from irltt.training.config import IRLConfig


class ModelWriter:
    """Writes a generator's folder: the files that describe the model, and the model itself."""

    def __init__(
        self, policy: Policy, args: IRLConfig, origin: SavedModel, columns: Columns, validation_id: str
    ) -> None:
        self.policy, self.args, self.validation_id = policy, args, validation_id
        prompt_format = args.prompt_format or origin.prompt_format
        self.origin = replace(origin, kind=policy.kind, columns=asdict(columns), prompt_format=prompt_format)

    def write_description(
        self, folder: Path, reward: SavedReward, scores: dict[str, float], step: int, card: dict[str, Any]
    ) -> None:
        """Write irltt's own files and the decoding settings, for the model as it was after `step`."""
        stage = {
            "stage": self.args.stage,
            "steps": step,
            "guided": self.args.guided,
            "validation_id": self.validation_id,
            "protocol": self.args.protocol,
        }
        if validation := {name: scores[name] for name in SCORES if name in scores}:
            stage["validation"] = validation
        stages = [*self.origin.stages, stage]
        replace(self.origin, linearization=self.policy.linearization, stages=stages, card=card).save(folder)
        self.policy.model.generation_config.save_pretrained(folder)  # PEFT would not save it
        if reward.weights:
            reward.save(folder)
        else:
            (folder / WEIGHTS_FILE).unlink(missing_ok=True)

    def write_model(self, folder: Path) -> None:
        """Write the model and its card. Files of an earlier model that would shadow it are removed."""
        as_adapter = self.policy.adapter is not None and not self.args.merge_adapter
        own_card = (folder / CARD_FILE).read_bytes() if is_users_own(folder) else None
        if as_adapter:
            self.policy.adapter.save_pretrained(folder)
        else:
            (self.policy.model if self.policy.adapter is None else merged(self.policy)).save_pretrained(folder)
        self.policy.tokenizer.save_pretrained(folder)
        for path in files_of(folder, (*(WHOLE_MODEL if as_adapter else ADAPTER), CARD_FILE, RESULTS_FILE)):
            path.unlink()
        if own_card is not None:  # PEFT writes into any card that it finds
            (folder / CARD_FILE).write_bytes(own_card)
        write_card(folder)
