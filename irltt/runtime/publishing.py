"""Pushes during training. `Trainer`'s own would upload all of `output_dir`, and leave the reward weights out."""

import logging
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from irltt.errors import InputError
from irltt.hub.repository import LAST_CHECKPOINT, Repository, check_card
from irltt.processes import on_main
from irltt.runtime.arguments import BaseConfig

logger = logging.getLogger(__name__)


def open_repository(
    args: BaseConfig, stated: dict[str, Any] | None = None, card_folder: Path | None = None
) -> Repository | None:
    """Check that a push with this token and this card would be accepted. Only the main process gets the repository."""
    folder = Path(str(args.output_dir))
    name = args.hub_model_id or folder.resolve().name
    on_main(check_card, card_folder or folder, stated or args.model_card or {})
    with_examples = getattr(args, "hub_push_examples", False)  # only a generator has any
    return on_main(lambda: Repository(name, args.hub_token, args.hub_private_repo, args.hub_revision, with_examples))


def try_to_push(repository: Repository, run: Path, message: str, **parts: Any) -> None:
    """A push that fails must not end the training."""
    try:
        repository.push(run, message, **parts)
    except InputError as error:
        logger.warning("%s", error)


class PushOnSave(TrainerCallback):
    """The repository's root always holds the best model so far."""

    def __init__(self, repository: Repository | None) -> None:
        self.repository = repository

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if args.hub_strategy == "end":
            return
        args.distributed_state.wait_for_everyone()  # each process writes its random state
        if self.repository is None:
            return
        latest = Path(args.output_dir, f"checkpoint-{state.global_step}")
        best = state.best_model_checkpoint if args.load_best_model_at_end else None
        name = {"checkpoint": LAST_CHECKPOINT, "all_checkpoints": latest.name}.get(args.hub_strategy.value)
        message = f"Training in progress, step {state.global_step}"
        checkpoint = (latest, name) if name else None
        try_to_push(self.repository, Path(args.output_dir), message, model=Path(best or latest), checkpoint=checkpoint)
