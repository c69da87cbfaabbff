"""Run a recipe with a chat model as its writer. For a large catalogue, a small model then learns from that."""

import logging
import random
from dataclasses import replace
from typing import Any

from irltt.errors import InputError
from irltt.generation.chat.generator import ChatGenerator
from irltt.generation.chat.trial import fitted_reward, learn_voice, preview
from irltt.generation.chat.voice import MOST_READ, self_contained
from irltt.generation.generator import Result
from irltt.generation.relay import Relay, row_key
from irltt.generation.table_to_text import TableToText
from irltt.generation.watching import Watch
from irltt.policies.prompts.examples import MOST_EXAMPLES, PromptExamples
from irltt.prepare.cleaning import clean
from irltt.pretrained.saved import (
    CARD_FILE,
    MODEL,
    RESULTS_FILE,
    STAGE_FILE,
    WRITER_FILE,
    WRITER_FOLDER,
    SavedWriter,
    files_of,
    has_irltts_card,
)
from irltt.processes import exclusive, on_main
from irltt.recipe.describing import describe_the_rest, forget_described, recipes_judge
from irltt.recipe.folder import claim_folder
from irltt.recipe.run import run_recipe
from irltt.recipe.schema import Recipe, student_of
from irltt.recipe.splits import Splits
from irltt.reports.page import write_report
from irltt.runtime.fingerprint import data_digest
from irltt.storage.resuming import Fingerprint, Journal, digest, obstacle, read_fingerprint, refusal
from irltt.tables.columns import Examples
from irltt.tables.example import Example
from irltt.tables.feedback import has_demonstration

logger = logging.getLogger(__name__)

_WRITTEN = "written.jsonl"  # the results that the small model learns from


class WriterRun:
    """One run of a recipe whose texts come from the chat model `name`. Start at `run`."""

    def __init__(self, recipe: Recipe, splits: Splits, name: str, overwrite: bool) -> None:
        assert recipe.writing is not None
        assert splits.sheet is not None
        self.recipe, self.writing, self.splits, self.overwrite = recipe, recipe.writing, splits, overwrite
        self.folder, self.student = recipe.output_dir / WRITER_FOLDER, student_of(recipe)
        args = self.student.config(self.student.stages[-1])
        self.new = [each.example for each in splits.sheet if each.example and not each.texts_to_keep(only_missing=True)]
        random.Random(args.seed).shuffle(self.new)  # the head of a file is often all of one kind
        # Whoever names a model or pushes to the Hub wants a model, however few the rows.
        self.distils = len(self.new) >= self.writing.distil_from or self.writing.names_model or args.push_to_hub
        self.rows = self.new[: self.writing.writer_rows] if self.distils else self.new
        self.writer = ChatGenerator(name, self.writing.base_url, args.device)
        self.writer.brief.instruction = self.writing.instruction or ""

    def plan_in_words(self) -> str:
        where = "on the server that you named" if self.writing.base_url else "on this machine"
        then = f" Then {self.student.model} learns from those, and writes the rest." * self.distils
        return f"{self.writer.name} writes {len(self.rows)} of the {len(self.new)} new texts, {where}.{then}"

    def run(self) -> dict[str, Any]:
        """Return the results of the stages, if there are any."""
        logger.info("%s", self.plan_in_words())
        with exclusive(self.recipe.output_dir):
            on_main(self._claim)
            self.writer.judge = recipes_judge(self.recipe, self.splits.house_style, self.writer.device)
            self.writer.own_journal = Journal(self.folder / "replies.jsonl")
            on_main(self._learn)
            self.writer.restore(self.folder)
            self.writer.judge.house_style = self.writer.house_style
            if not self.distils:
                describe_the_rest(self.recipe, self.splits, self.overwrite, lambda: self.writer)
                on_main(write_report, self.recipe.output_dir)
                return {}
            on_main(self._write_rows)
        return self._distil()

    def try_briefly(self) -> None:
        """Show the plan, some drafts and the writer's time, and save nothing."""
        logger.info("%s", self.plan_in_words())
        self.writer.judge = recipes_judge(self.recipe, self.splits.house_style, self.writer.device)
        self.writer.learn_from([each for each in self.splits.train if each.references])
        preview(self.writer, self.new, len(self.rows))

    def _fingerprint(self) -> Fingerprint:
        scoring = self.recipe.scoring
        return {
            "the data": digest([data_digest(self.splits.train), [each.rejected for each in self.splits.train]]),
            "the writer": digest([self.writer.name, bool(self.writing.base_url)]),
            "the instruction": digest(self.writer.brief.instruction),
            "the judge": digest([scoring.judge, scoring.judge_dtype, scoring.always_true]),
        }

    def _claim(self) -> None:
        """Refuse the work of another run, or remove it. Earlier sheets always stay, as they may hold a review."""
        root, record = self.recipe.output_dir, self.folder / WRITER_FILE
        why = record.exists() and obstacle(read_fingerprint(record), self._fingerprint(), WRITER_FILE)
        is_anothers = not self.folder.exists() and any(root.glob(f"stages/*/{STAGE_FILE}"))
        if (why or is_anothers) and not self.overwrite:
            raise refusal(root, f"its writer {why}" if why else "it holds a run that had no writer")
        if not self.distils:
            claim_folder(replace(self.recipe, stages=[]), {}, self.overwrite, lambda _: False)
            for path in files_of(root, (*MODEL, RESULTS_FILE, *[CARD_FILE] * has_irltts_card(root))):
                path.unlink()  # they would be loaded in the writer's place
        if why or not record.exists():
            forget_described(self.recipe)
            for path in files_of(self.folder, ("*.json", _WRITTEN)):  # the replies stay, since they were paid for
                path.unlink()

    def _learn(self) -> None:
        if (self.folder / WRITER_FILE).exists():
            return
        cleaning = clean([each for each in self.splits.train if each.references][:MOST_READ], self.writer.judge)
        words = cleaning.in_words() if cleaning.descriptions else ""
        if words:
            logger.info("%s", words)
        writer, scoring = self.writer, self.recipe.scoring
        compared = learn_voice(writer, cleaning.examples, self.new, len(self.rows))
        judge = {"model": scoring.judge, "dtype": scoring.judge_dtype}
        fitted_reward(compared, writer.house_style, judge).save_pretrained(self.folder)
        PromptExamples(writer.brief.examples).save(self.folder)
        SavedWriter(
            model=writer.name,
            is_served=bool(self.writing.base_url),
            instruction=writer.brief.instruction,
            columns=self.splits.train.columns.seen_in(self.splits.train).to_dict(),
            tone=list(writer.brief.tone),
            cleaning=words,
            fingerprint=self._fingerprint(),
        ).save(self.folder)

    def _written(self) -> dict[str, Result]:
        saved = Journal(self.folder / _WRITTEN)
        return {key: result for each in self.rows if (result := saved.get(key := row_key(each)))}

    def _write_rows(self) -> None:
        """Have the writer describe the rows that the small model is to learn from."""
        saved = Journal(self.folder / _WRITTEN)
        if left := [each for each in self.rows if not saved.get(row_key(each))]:
            with Watch(len(self.rows), shows_drafts=False, may_stop=True) as watch:
                watch.skip(len(self.rows) - len(left))
                for number, result in self.writer.results(left):
                    saved.add(row_key(left[number]), result)
                    watch.see(left[number], result)

    def _owners_texts(self) -> list[Example]:
        """Give the user's descriptions that the small model may learn from, each with the facts that it states."""
        described = [each for each in self.splits.train if each.references][:MOST_EXAMPLES]
        whole = self_contained(clean(described, self.writer.judge).examples, self.writer.judge)
        return [each for each, check in whole if check.verdict == "ready" or not has_demonstration(each)]

    def _distil(self) -> dict[str, Any]:
        written = self._written()
        texts = {key: [result["text"]] for key, result in written.items() if result["verdict"] == "ready"}
        own = self._owners_texts()
        message = "%d of the writer's %d texts are ready. The small model learns from those, and from %d of yours."
        logger.info(message, len(texts), len(written), len(own))
        if not texts and not own:
            raise InputError("the judge passed no text, so there is nothing to learn from; try a larger writer")
        bare = {row_key(each): each for each in (*self.rows, *self.splits.train) if not each.references}
        train = [*own, *(replace(each, references=texts.get(key, [])) for key, each in bare.items())]

        def relay() -> Relay:
            return Relay(
                TableToText.from_pretrained(self.recipe.output_dir, device=self.writer.device), self.writer, written
            )

        splits = replace(self.splits, train=Examples(train, self.splits.train.columns))
        return run_recipe(self.student, splits, self.overwrite, relay)
