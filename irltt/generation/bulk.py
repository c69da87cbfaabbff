"""Describe a file a window of tables at a time. Each window is saved, so memory stays flat and a job can resume."""

import hashlib
import logging
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from accelerate import PartialState
from more_itertools import chunked
from torch import nn
from tqdm import tqdm

from irltt.errors import InputError
from irltt.faithfulness.checks import FINDINGS, Case, Check, check_cases, labels_of, summarize_findings, worst_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.variety import Catalogue, describe_sameness
from irltt.generation.table_to_text import TableToText
from irltt.irl.reviewing import MOST_REVIEWED, learn_from_review
from irltt.policies.prompts.examples import MOST_EXAMPLES
from irltt.processes import exclusive, on_main
from irltt.sheets.audit import Audit, audit_sample
from irltt.sheets.entries import Entry
from irltt.sheets.own_columns import AUDIT, KEPT
from irltt.sheets.results import Additions, sheet_output, with_changes, write_results
from irltt.sheets.saving import is_sheet_name
from irltt.sheets.sheet import Sheet
from irltt.storage.files import json_lines
from irltt.storage.outputs import Output
from irltt.storage.resuming import Fingerprint, Records, SavedParts, digest
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

WINDOW = 128  # tables that are sorted by length together, and saved together


class _Survey(NamedTuple):
    size: int
    digest: str


@dataclass
class Job:
    """Describes every table of a file, for `irltt generate`. A bad row gets an error, and the job goes on."""

    generator: TableToText
    sheet: Sheet
    settings: dict[str, Any]  # for `TableToText`
    batch_size: int = 16
    only_missing: bool = False
    explain: bool = False  # as a judge always does
    learns_style: bool = True  # unless the user has named a house style
    on_new_text: Callable[[Example, dict[str, Any]], None] = lambda example, result: None

    def to_stdout(self) -> None:
        """Print the results as JSON Lines, a window at a time."""
        if PartialState().num_processes > 1:
            raise InputError("several processes need --output")
        tally = _Tally(self.on_new_text)
        survey = self._survey()
        for window in _windows(self.sheet, survey):
            sys.stdout.buffer.write(
                json_lines(result for _, result in tally.of(zip(window, self._describe(window), strict=True))).encode()
            )
            sys.stdout.flush()
        logger.info("%s", tally.summary(self.generator))

    def to_file(self, output: Output) -> None:
        """Write `output`, and save each window in a hidden folder until it is whole."""
        output = sheet_output(output, self.sheet) if is_sheet_name(output.path, self.sheet) else output
        output.check()
        survey = self._survey()
        state, parts = PartialState(), SavedParts(output.path.with_name(f".{output.path.name}.work"))
        with exclusive(parts.folder):
            on_main(parts.claim, self._fingerprint(survey), output.overwrite)
            if state.num_processes > 1:  # they take the windows in turn, and the main one then finds them all saved
                for number, window in enumerate(_windows(self.sheet, survey)):
                    if number % state.num_processes == state.process_index:
                        self._results(parts, number, window)
            on_main(self._write, parts, output, survey)
        on_main(shutil.rmtree, parts.folder)

    def _survey(self) -> _Survey:
        """Count the tables and hash them. This pass also shows a fault of the whole file before any work is done."""
        self.generator.columns = self.sheet.columns  # the user's roles win over those that the model saved
        hashed, size, described = hashlib.sha256(), 0, list[Example]()
        reviewed, audit = list[Example](), Audit()
        for entry in self.sheet:
            hashed.update(repr((entry.example, entry.error, entry.texts_to_keep(self.only_missing))).encode())
            size += 1
            if entry.example and entry.example.references and len(described) < MOST_EXAMPLES:
                described.append(entry.example)
            if entry.example and entry.example.feedback and len(reviewed) < MOST_REVIEWED:
                reviewed.append(entry.example)
            audit.add(entry)
        if audit.read:
            logger.info("Of the last round's drafts: %s", audit.in_words())
        self._learn_from(described)
        if judge := self.generator.judge:
            learn_from_review(judge, reviewed)
        return _Survey(size, hashed.hexdigest())

    def _learn_from(self, described: list[Example]) -> None:
        """The file's own descriptions are the judge's scale and the prompts' examples, and may show the voice."""
        generator = self.generator
        if generator.judge and self.learns_style:
            generator.judge.use_descriptions(described)
        if described and generator.policy.prompt_format.num_examples:
            generator.use_examples(described)
            if generator.judge and not generator.judge.house_style and self.learns_style:
                generator.judge.house_style = HouseStyle.learn(described)

    def _fingerprint(self, survey: _Survey) -> Fingerprint:
        generator, judge, policy = self.generator, self.generator.judge, self.generator.policy
        prompt = [generator.model.generation_config, policy.prompt_format, policy.examples.rows]
        prompt += filter(None, [policy.chat_template_kwargs])
        return {
            "the input": survey.digest,
            "the model": digest([_sums(generator.model), generator.reward_weights, *prompt]),
            "the options": digest([self.settings, self.only_missing, self.explain]),
            "the judge": digest(judge and [_sums(judge.entailment.model), judge.house_style.phrases, *_own(judge)]),
            "the back end": digest(generator.engine and generator.engine.backend),
        }

    def _write(self, parts: SavedParts, output: Output, survey: _Survey) -> None:
        tally = _Tally(self.on_new_text)

        def all_results() -> Iterator[tuple[Entry, dict[str, Any]]]:
            for number, window in enumerate(_windows(self.sheet, survey)):
                yield from zip(window, self._results(parts, number, window), strict=True)

        sample = audit_sample(each for _, each in all_results()) if output.is_sheet and self.generator.judge else set()
        results = tally.of(
            (entry, each | {AUDIT: len(sample)} if at in sample else each)
            for at, (entry, each) in enumerate(all_results())
        )
        if output.is_sheet:
            additions = Additions(True, self.only_missing, bool(self.generator.judge))
            write_results(output, self.sheet, ((entry, [result]) for entry, result in results), additions)
        else:
            with output.writing() as partial, partial.open("w", encoding="utf-8") as file:
                file.writelines(json_lines([result]) for _, result in results)
        logger.info("Wrote %s. %s", output.path, tally.summary(self.generator, len(sample)))

    def _results(self, parts: SavedParts, number: int, window: list[Entry]) -> Records:
        def is_whole(results: Records) -> bool:
            return all(
                result["id"] == entry.id
                and isinstance(result["text"], str)
                and all(isinstance(result[key], list) for key in FINDINGS)
                for entry, result in zip(window, results, strict=True)
            )

        return parts.get(number, lambda: self._describe(window), is_whole)

    def _describe(self, window: list[Entry]) -> list[dict[str, Any]]:
        results = [self._kept(entry) or self._refusal(entry) for entry in window]
        examples = [entry.example for entry, result in zip(window, results, strict=True) if result is None]
        settings = {"batch_size": self.batch_size, "progress": False, "explain": self.explain, **self.settings}
        written = iter(self.generator(examples, **settings))
        return [{"id": entry.id, **(result or next(written))} for entry, result in zip(window, results, strict=True)]

    def _kept(self, entry: Entry) -> dict[str, Any] | None:
        """Return the result of a table that keeps its description. It is no draft, so it needs no review."""
        if not ((example := entry.example) and (texts := entry.texts_to_keep(self.only_missing))):
            return None
        judge = self.generator.judge
        cases = [Case(example.table, text) for text in texts[: None if judge else 1]]
        check = with_changes(entry, worst_of(check_cases(cases, judge)))
        return (
            check.to_dict(self.explain)
            | {"kept": True}
            | ({"verdict": KEPT} if judge and "outdated" not in check.problems else {})
        )

    def _refusal(self, entry: Entry) -> dict[str, Any] | None:
        """Return the result of a row that cannot be described, and `None` for any other."""
        if example := entry.example:
            try:
                self.generator.parts(example, self.settings)
                return None
            except InputError as error:
                entry.error = str(error)
        logger.warning("%s: %s", entry.place, entry.error)
        judge = self.generator.judge
        check = Check("", support=0.0, coverage=0.0) if judge else Check("")
        record = check.to_dict(self.explain) | {"error": entry.error}
        return record | {"verdict": "review"} if judge else record


def _own(judge: Judge) -> list[Any]:
    """Rounded, since the last digits of what it learned from a review depend on the batches."""
    return [judge.always_true, [round(each, 2) for each in judge.quality.weights.values()], judge.quality.pass_mark]


def _sums(model: nn.Module) -> list[str]:
    # On the CPU, because Apple's GPU has no float64, and in parts, because a copy of the embeddings would be large.
    parts = (parameter.detach().flatten().split(2**20) for parameter in model.parameters())
    return [f"{sum(part.cpu().double().sum().item() for part in own):.6g}" for own in parts]


def _windows(sheet: Sheet, survey: _Survey) -> Iterator[list[Entry]]:
    hidden = not PartialState().is_main_process
    with tqdm(total=survey.size, desc="Describing", unit="table", disable=hidden, delay=2, mininterval=1) as bar:
        for window in chunked(sheet, WINDOW):
            yield window
            bar.update(len(window))


class _Tally:
    """Counts the findings of all the texts, and the variety of the new ones."""

    def __init__(self, on_new_text: Callable[[Example, dict[str, Any]], None]) -> None:
        self.counts, self.catalogue, self.on_new_text = Counter[str](), Catalogue(), on_new_text

    def of(self, results: Iterable[tuple[Entry, dict[str, Any]]]) -> Iterator[tuple[Entry, dict[str, Any]]]:
        for entry, result in results:
            self.counts.update(labels_of(result))
            if entry.example and not result.get("kept"):
                self.catalogue.add(entry.example.table, result["text"])
                self.on_new_text(entry.example, result)
            yield entry, result

    def summary(self, generator: TableToText, sample: int = 0) -> str:
        own = (generator.judge or generator).house_style.sameness
        audit = Audit(sample=sample, present=sample).in_words()
        sameness = describe_sameness(self.catalogue.sameness(), own)
        return "\n".join(filter(None, [summarize_findings(self.counts, audit), sameness]))
