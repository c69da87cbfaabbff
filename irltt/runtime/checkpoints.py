"""Find the checkpoint from which to resume."""

import json
import logging
import re
import zipfile
from pathlib import Path

from accelerate.utils import gather_object

from irltt.errors import InputError
from irltt.hub.repository import download_checkpoint
from irltt.pretrained.model_files import damaged_files
from irltt.pretrained.saved import RUN_STATE_FILE, files_of
from irltt.processes import on_main
from irltt.runtime.arguments import BaseConfig

logger = logging.getLogger(__name__)


def checkpoints_in(folder: Path) -> list[Path]:
    """The newest first."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=lambda path: -int(path.name.partition("-")[2]))


def step_of(checkpoint: Path) -> int:
    return json.loads((checkpoint / "trainer_state.json").read_bytes())["global_step"]


def holds_whole_model(checkpoint: Path) -> bool:
    return any(checkpoint.glob("*.safetensors")) and not damaged_files(checkpoint)


def is_whole(checkpoint: Path, processes: int | None = None) -> bool:
    """Whether every file is there to its end. Each of these formats shows when it is cut short.

    A checkpoint of a plain `Trainer` does not say how many `processes` wrote it.
    """
    try:
        step_of(checkpoint)
        processes = processes or json.loads((checkpoint / RUN_STATE_FILE).read_bytes())["processes"]
    except (OSError, ValueError, LookupError, TypeError):
        return False
    random = ["rng_state.pth"] if processes == 1 else [f"rng_state_{rank}.pth" for rank in range(processes)]
    return holds_whole_model(checkpoint) and all(
        zipfile.is_zipfile(checkpoint / name) for name in ("optimizer.pt", "scheduler.pt", *random)
    )


def last_whole_checkpoint(folder: Path) -> Path | None:
    for checkpoint in checkpoints_in(folder):
        if is_whole(checkpoint):
            return checkpoint
        logger.warning("%s is incomplete, and is passed over", checkpoint)
    return None


def _check_is_unused(output_dir: Path) -> None:
    if checkpoints_in(output_dir) or files_of(output_dir, ("*.safetensors",)):
        cure = "go on with resume_from_checkpoint=True, choose another output_dir, or set overwrite_output_dir=True"
        raise InputError(f"{output_dir}: holds an earlier run, which this one would replace; {cure}")


def resolve_checkpoint(wanted: str | Path | bool | None, args: BaseConfig) -> Path | None:
    """`wanted` is `True` for the newest in `output_dir`, a checkpoint, a run's folder, or a repository on the Hub."""
    output_dir = Path(str(args.output_dir))
    folder = output_dir if wanted is True else Path(wanted or "").expanduser()
    is_its_own = wanted and output_dir.resolve() in (folder.resolve(), folder.resolve().parent) and folder.exists()
    if not is_its_own and wanted is not True and not args.overwrite_output_dir:
        on_main(_check_is_unused, output_dir)
    if not wanted:
        return None
    if wanted is not True and not folder.exists() and re.fullmatch(r"\w[\w.-]*/(?!checkpoint-)[\w.-]+", str(wanted)):
        found = on_main(lambda: download_checkpoint(str(wanted), output_dir, args.hub_token, args.hub_revision))
        folder = gather_object([found])[0]
    checkpoint = folder if is_whole(folder) else last_whole_checkpoint(folder)
    if checkpoint is None:
        raise InputError(f"{folder}: holds no whole checkpoint to resume from; train again without resuming")
    return checkpoint
