"""Choose who writes a recipe's texts: a small model that it trains on the user's descriptions, or a chat model."""

import logging
import shutil
from dataclasses import replace

from irltt.generation.chat import DEFAULT_WRITER
from irltt.prepare.cleaning import clean, restate_their_columns
from irltt.pretrained.saved import STAGE_FILE, WRITER_FOLDER, SavedWriter
from irltt.recipe.describing import recipes_judge
from irltt.recipe.schema import AUTO, NO_WRITER, Recipe
from irltt.recipe.splits import Splits, recorded_data
from irltt.runtime.fingerprint import data_digest
from irltt.storage.resuming import refusal
from irltt.tables.columns import Examples
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)


def writer_for(recipe: Recipe, splits: Splits, overwrite: bool) -> str | None:
    """Return the name of the chat model that is to write, or `None` if the recipe only trains its own model."""
    writing = recipe.writing
    if writing is None or writing.writer != AUTO:
        return writing.writer if writing and writing.writer != NO_WRITER else None
    has_begun = any(recipe.output_dir.glob(f"stages/*/{STAGE_FILE}")) and not SavedWriter.folder_in(recipe.output_dir)
    is_self_taught = any(stage.self_training for stage in recipe.stages)
    if (has_begun and not overwrite) or is_self_taught or any(prompt_of(each.table) for each in splits.train):
        return None
    if (writing.names_model or not writing.instruction) and restate_their_columns(splits.train):
        logger.info("Your descriptions restate their columns, so a small model can learn to write them.")
        return None
    return DEFAULT_WRITER


def dismiss_writer(recipe: Recipe, overwrite: bool) -> None:
    """Refuse or remove the writer of an earlier run in the folder, since it would be taken for this run's."""
    if (folder := recipe.output_dir / WRITER_FOLDER) == SavedWriter.folder_in(recipe.output_dir):
        if not overwrite:
            raise refusal(recipe.output_dir, "it holds a run that had a writer")
        shutil.rmtree(folder)


def with_clean_descriptions(recipe: Recipe, splits: Splits) -> Splits:
    """Prepare the training data of a recipe that could have had a writer, and has none."""
    described = any(each.references for each in splits.train)
    if recipe.writing is None or not described or data_digest(splits.train) == recorded_data(recipe):
        return splits  # a run that has begun goes on with the data that it began with
    cleaning = clean(
        splits.train, None if restate_their_columns(splits.train) else recipes_judge(recipe, splits.house_style)
    )
    logger.info("%s", cleaning.in_words())
    return replace(splits, train=Examples(cleaning.examples, splits.train.columns))
