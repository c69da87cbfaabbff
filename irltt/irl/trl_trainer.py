"""Check that one of TRL's trainers can use a `LearnedReward` as it is meant, and have it save the weights."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback

from irltt.errors import InputError
from irltt.hub.reward_card import has_reward_section, with_reward_section
from irltt.pretrained.saved import CARD_FILE
from irltt.storage.files import write_text

if TYPE_CHECKING:
    from irltt.irl.reward import LearnedReward

logger = logging.getLogger(__name__)


def check_trainer(trainer: Any, reward: "LearnedReward") -> None:
    if len(_learning_in(trainer, reward)) > 1:
        raise InputError("only one LearnedReward can learn in a trainer; give it all the rewards")
    if getattr(trainer.args, "multi_objective_aggregation", None) == "normalize_then_sum" and len(reward.names) > 1:
        fact = "multi_objective_aggregation='normalize_then_sum' cannot reach the rewards inside a LearnedReward"
        if len(trainer.reward_funcs) == 1:
            raise InputError(f"{fact}, whose weights already set their scales; leave it out")
        logger.warning("%s, so it normalises their weighted sum as one reward", fact)


def _learning_in(trainer: Any, reward: "LearnedReward") -> list[Any]:
    return [each for each in trainer.reward_funcs if isinstance(each, type(reward)) and each.learner]


def save_with(trainer: Any, reward: "LearnedReward") -> None:
    """Have the trainer save the reward wherever it saves the model. A folder holds one, so one that learns has it."""
    if reward.learner or not _learning_in(trainer, reward):
        trainer.add_callback(_SaveReward(trainer, reward))


class _SaveReward(TrainerCallback):
    """Puts the reward's files beside the model, and its weights on the model card.

    No callback runs in `save_model`, or between the writing of the card and its upload. So this wraps the two methods,
    on this one trainer.
    """

    def __init__(self, trainer: Any, reward: "LearnedReward") -> None:
        self.args, self.reward = trainer.args, reward
        self._save_model, self._create_model_card = trainer.save_model, trainer.create_model_card
        trainer.save_model = self.save_model
        trainer.create_model_card = self.create_model_card

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        self._save(Path(output_dir or self.args.output_dir), with_card=not _internal_call)  # first, as it may push
        self._save_model(output_dir, _internal_call)

    def create_model_card(self, *values: Any, **keywords: Any) -> None:
        self._create_model_card(*values, **keywords)
        if self.args.should_save and (card := _card_in(folder := Path(self.args.output_dir))):
            self.reward.save_pretrained(folder)
            write_text(folder / CARD_FILE, with_reward_section(card, self.reward.to_saved()))

    def on_train_end(self, *_: object, **__: object) -> None:
        self.reward.inside_trl.end()
        self._save(Path(self.args.output_dir), with_card=True)

    def _save(self, folder: Path, with_card: bool) -> None:
        if self.args.should_save:
            self.reward.save_pretrained(folder)
            if with_card:
                self._update_card(folder)

    def _update_card(self, folder: Path) -> None:
        """A card without irltt's section is the user's own, and stays. TRL writes its card only to `output_dir`."""
        if not _card_in(home := Path(self.args.output_dir)):
            self.create_model_card(model_name=Path(self.args.hub_model_id or home).name)
        if has_reward_section(card := _card_in(folder) or _card_in(home)):
            write_text(folder / CARD_FILE, with_reward_section(card, self.reward.to_saved()))


def _card_in(folder: Path) -> str:
    path = folder / CARD_FILE
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
