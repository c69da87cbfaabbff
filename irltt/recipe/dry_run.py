"""`irltt train --dry-run`: try each stage briefly, in a temporary folder, and print what the run will take."""

import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from irltt.errors import located
from irltt.recipe.run import checked_rewards, make_trainer
from irltt.recipe.schema import Recipe
from irltt.recipe.splits import Splits
from irltt.reports.terminal import duration, print_table
from irltt.training.dry_run import DryRun, Projection

logger = logging.getLogger(__name__)


def project(recipe: Recipe, splits: Splits) -> dict[str, Projection]:
    """Try each stage for a few steps, and return what it is expected to take."""
    rewards = checked_rewards(recipe, splits)
    projections = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = replace(recipe, output_dir=Path(folder))
        for stage in recipe.stages:
            logger.info("Trying stage %s", stage.name)
            args = scratch.config(stage)
            args.push_to_hub, args.report_to = False, []
            with located(f"stage {stage.name!r}"):
                trainer = make_trainer(scratch, stage, args, rewards.pop(stage.name), splits)
                if any(later.start == stage.name for later in recipe.stages):
                    trainer.save_model()
                tests = trainer.corpus_of(splits.test, "test") if splits.test else None
                projections[stage.name] = DryRun(trainer).project(tests)
            del trainer
    return projections


def print_projections(recipe: Recipe, projections: dict[str, Projection]) -> None:
    """Print a line for each stage, and then the time, memory and disk space of the whole run."""
    lines = [["stage", "steps", "training", "validation, test, weights", "disk"]]
    for name, own in projections.items():
        times = map(duration, (own.training_seconds, own.other_seconds))
        lines.append([name, str(own.steps), *times, _size(own.model_bytes + own.checkpoint_bytes)])
    print_table(lines)

    stages = list(projections.values())
    limits = [60 * (stage.settings.get("max_minutes") or float("inf")) for stage in recipe.stages]
    unlimited = [own.training_seconds + own.other_seconds for own in stages]
    seconds = min(sum(map(min, unlimited, limits)), 60 * (recipe.max_minutes or float("inf")))
    cut = f" ({duration(sum(unlimited))} without the time limit)" if seconds < sum(unlimited) else ""
    disk = sum(own.model_bytes + own.checkpoint_bytes for own in stages) + stages[-1].model_bytes
    existing = next(path for path in (recipe.output_dir, *recipe.output_dir.resolve().parents) if path.exists())
    print(f"\nTime: about {duration(seconds)}{cut}")
    print(f"Memory: about {_size(max(own.peak_bytes for own in stages))} for each process")
    print(f"Disk: up to {_size(disk)}, and {_size(shutil.disk_usage(existing).free)} are free")


def _size(count: int) -> str:
    return tqdm.format_sizeof(count, "B")
