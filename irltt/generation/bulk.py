"""Describe a file a window at a time. Each row is saved as it is done, so memory stays flat and a job can resume."""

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

from irltt.errors import InputError
from irltt.faithfulness.checks import FINDINGS, Case, Check, check_cases, labels_of, summarize_findings, worst_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.variety import Catalogue, describe_sameness
from irltt.generation.generator import Generator
from irltt.generation.relay import Relay
from irltt.generation.watching import Watch
from irltt.irl.reviewing import MOST_REVIEWED, learn_from_review
from irltt.policies.prompts.examples import MOST_EXAMPLES
from irltt.pretrained.model_files import weight_sums
from irltt.processes import check_alike, exclusive, on_main
from irltt.sheets.audit import Audit, audit_sample
from irltt.sheets.entries import Entry
from irltt.sheets.own_columns import AUDIT, KEPT
from irltt.sheets.results import Additions, sheet_output, with_changes, write_results
from irltt.sheets.saving import is_sheet_name
from irltt.sheets.sheet import Sheet
from irltt.storage.files import json_lines
from irltt.storage.outputs import Output
from irltt.storage.resuming import Fingerprint, Journal, Records, SavedParts, digest
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

WINDOW = 128  # tables that are sorted by length together, and saved together


class _Survey(NamedTuple):
    to_write: int
    digest: str
    is_reviewed: bool


@dataclass
class Job:
    """Describes every table of a file, for `irltt generate`. A bad row gets an error, and the job goes on."""

    generator: Generator | Relay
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
        tally, self._saved = _Tally(self.on_new_text), Journal()
        with self._watching(self._survey(), may_stop=False):
            for window in chunked(self.sheet, WINDOW):
                results = tally.of(zip(window, self._describe(window), strict=True))
                sys.stdout.buffer.write(json_lines(result for _, result in results).encode())
                sys.stdout.flush()
        logger.info("%s", tally.summary(self.generator))

    def to_file(self, output: Output) -> None:
        """Write `output`, and save each row in a hidden folder until it is whole."""
        output = sheet_output(output, self.sheet) if is_sheet_name(output.path, self.sheet) else output
        output.check()
        survey = self._survey()
        state, parts = PartialState(), SavedParts(output.path.with_name(f".{output.path.name}.work"))
        with exclusive(parts.folder):
            check_alike({"the input": survey.digest})
            on_main(parts.claim, self._fingerprint(survey), output.overwrite)
            with self._watching(survey, may_stop=state.num_processes == 1):
                for number, window in enumerate(chunked(self.sheet, WINDOW)):
                    # The processes take the windows in turn, and the main one then finds them all saved.
                    is_mine = number % state.num_processes == state.process_index
                    if not is_mine or parts.has(number):
                        self._watch.skip(sum(map(self._is_to_write, window)))
                    if is_mine:
                        self._results(parts, number, window)
            on_main(self._write, parts, output)
        shutil.rmtree(parts.folder, ignore_errors=True)  # each machine's, whichever of its processes comes first
        state.wait_for_everyone()

    def _watching(self, survey: _Survey, may_stop: bool) -> Watch:
        """After a review the hard rows are left, and the user knows what to expect, so the job does not stop."""
        self._watch = Watch(survey.to_write, self.generator.is_slow, may_stop and not survey.is_reviewed)
        return self._watch

    def _is_to_write(self, entry: Entry) -> bool:
        return bool(entry.example and not entry.texts_to_keep(self.only_missing))

    def _survey(self) -> _Survey:
        """Count the tables and hash them. This pass also shows a fault of the whole file before any work is done."""
        self.generator.columns = self.sheet.columns  # the user's roles win over those that the model saved
        hashed, size, described = hashlib.sha256(), 0, list[Example]()
        reviewed, audit = list[Example](), Audit()
        for entry in self.sheet:
            hashed.update(repr((entry.example, entry.error, entry.texts_to_keep(self.only_missing))).encode())
            hashed.update("".join(entry.example.rejected if entry.example else ()).encode())
            size += self._is_to_write(entry)
            if entry.example and entry.example.references and len(described) < MOST_EXAMPLES:
                described.append(entry.example)
            if entry.example and entry.example.feedback and len(reviewed) < MOST_REVIEWED:
                reviewed.append(entry.example)
            audit.add(entry)
        if audit.read:
            logger.info("Of the last round's drafts: %s", audit.in_words())
        self.generator.learn_from(described, self.learns_style)
        if judge := self.generator.judge:
            learn_from_review(judge, reviewed)
        return _Survey(size, hashed.hexdigest(), bool(reviewed))

    def _fingerprint(self, survey: _Survey) -> Fingerprint:
        judge = self.generator.judge
        return {
            "the input": survey.digest,
            **self.generator.fingerprint(),
            "the options": digest([self.settings, self.only_missing, self.explain]),
            "the judge": digest(
                judge and [weight_sums(judge.entailment.model), judge.house_style.phrases, *_own(judge)]
            ),
        }

    def _write(self, parts: SavedParts, output: Output) -> None:
        tally = _Tally(self.on_new_text)

        def all_results() -> Iterator[tuple[Entry, dict[str, Any]]]:
            for number, window in enumerate(chunked(self.sheet, WINDOW)):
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

        def describe() -> Records:
            self._saved = parts.journal(number, "rows") if self.generator.is_slow else Journal()
            self.generator.keep_replies(parts.journal(number, "replies"))
            return self._describe(window)

        return parts.get(number, describe, is_whole)

    def _describe(self, window: list[Entry]) -> list[dict[str, Any]]:
        """The new texts come first, since the user is waiting for those."""
        results = {at: saved for at in range(len(window)) if (saved := self._saved.get(str(at)))}
        self._watch.skip(len(results))
        for at, entry in enumerate(window):
            if (self._is_to_write(entry) or not entry.example) and (refusal := self._refusal(entry)):
                results[at] = refusal
        new = [
            (at, e.example) for at, e in enumerate(window) if e.example and self._is_to_write(e) and at not in results
        ]
        settings = {"batch_size": self.batch_size, "explain": self.explain, **self.settings}
        for number, result in self.generator.results([example for _, example in new], **settings):
            at, example = new[number]
            self._saved.add(str(at), results.setdefault(at, result))
            self._watch.see(example, result)
        return [{"id": entry.id, **(results.get(at) or self._kept(entry))} for at, entry in enumerate(window)]

    def _kept(self, entry: Entry) -> dict[str, Any]:
        """Return the result of a table that keeps its description. It is no draft, so it needs no review."""
        assert entry.example is not None
        example, texts = entry.example, entry.texts_to_keep(self.only_missing)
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

    def summary(self, generator: Generator | Relay, sample: int = 0) -> str:
        own = (generator.judge or generator).house_style.sameness
        audit = Audit(sample=sample, present=sample).in_words()
        sameness = describe_sameness(self.catalogue.sameness(), own)
        return "\n".join(filter(None, [summarize_findings(self.counts, audit), sameness]))
