"""Describe a file a window of tables at a time. Each window is saved, so memory stays flat and a job can resume."""

import hashlib
import json
import logging
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from accelerate import PartialState
from tqdm import tqdm

from irltt.errors import InputError
from irltt.faithfulness.checks import FINDINGS, check_text, summarize_findings
from irltt.generation.table_to_text import TableToText
from irltt.processes import exclusive, on_main
from irltt.storage import json_lines, read_json, write_json, write_text
from irltt.tables.io.readers import Entry, Reader
from irltt.tables.io.writers import check_output, write_results

logger = logging.getLogger(__name__)

WINDOW = 128  # tables that are sorted by length together, and saved together


@dataclass
class Job:
    """Describes every table of a file, for `irltt generate`. A bad row gets an error, and the job goes on.

    The input is read several times and never held in memory, so `open_reader` must return a new `Reader` each time.
    """

    generator: TableToText
    open_reader: Callable[[], Reader]
    settings: dict[str, Any]  # for `TableToText`
    batch_size: int = 16
    only_missing: bool = False

    def to_stdout(self) -> None:
        """Print the results as JSON Lines, a window at a time."""
        if PartialState().num_processes > 1:
            raise InputError("several processes need --output")
        counts: Counter[str] = Counter()
        for window in self._windows(self._survey()[0]):
            sys.stdout.buffer.write(json_lines(_counted(self._describe(window), counts)).encode())
            sys.stdout.flush()
        logger.info("%s", summarize_findings(counts))

    def to_file(self, output: Path, overwrite: bool) -> None:
        """Save each window in a hidden folder, then join them into `output`. Processes take the windows in turn."""
        check_output(output, self.open_reader())
        size, data = self._survey()
        state, folder = PartialState(), output.with_name(f".{output.name}.work")
        options = repr([self.settings, self.only_missing])
        identity = {"the input": data, "the model": self._model_digest(), "the options": options}
        with exclusive(folder):
            on_main(_claim, folder, identity, overwrite)
            for number, window in enumerate(self._windows(size)):
                if number % state.num_processes == state.process_index and not (folder / f"{number}.jsonl").exists():
                    write_text(folder / f"{number}.jsonl", json_lines(self._describe(window)))
            on_main(self._assemble, folder, output, size)
        on_main(shutil.rmtree, folder)

    def _survey(self) -> tuple[int, str]:
        """Count the tables and hash them. This pass also shows a fault of the whole file before any work is done."""
        digest, size = hashlib.sha256(), 0
        for entry in self.open_reader():
            digest.update(repr((entry.example, entry.error)).encode())
            size += 1
        return size, digest.hexdigest()

    def _model_digest(self) -> str:
        model = self.generator.model
        sums = [f"{parameter.double().sum().item():.6g}" for parameter in model.parameters()]
        return hashlib.sha256(repr([sums, self.generator.reward_weights, model.generation_config]).encode()).hexdigest()

    def _windows(self, size: int) -> Iterator[list[Entry]]:
        entries, hidden = iter(self.open_reader()), not PartialState().is_main_process
        with tqdm(total=size, desc="Describing", unit="table", disable=hidden, delay=2, mininterval=1) as bar:
            while window := list(islice(entries, WINDOW)):
                yield window
                bar.update(len(window))

    def _describe(self, window: list[Entry]) -> list[dict[str, Any]]:
        results = [self._without_the_model(entry) for entry in window]
        examples = [entry.example for entry, result in zip(window, results, strict=True) if result is None]
        written = iter(self.generator(examples, batch_size=self.batch_size, progress=False, **self.settings))
        return [{"id": entry.id, **(result or next(written))} for entry, result in zip(window, results, strict=True)]

    def _without_the_model(self, entry: Entry) -> dict[str, Any] | None:
        """Return the result of a bad row or of one that keeps its description, and `None` if the model is needed."""
        if example := entry.example:
            if self.only_missing and example.references:
                return {"text": example.references[0], **check_text(example.table, example.references[0]), "kept": True}
            try:
                self.generator.fitting_length(example, self.settings)
                return None
            except InputError as error:
                entry.error = str(error)
        logger.warning("%s: %s", entry.place, entry.error)
        return {"text": "", **{key: [] for key in FINDINGS}, "error": entry.error}

    def _assemble(self, folder: Path, output: Path, size: int) -> None:
        if self._survey()[1] != read_json(folder / "job.json")["the input"]:
            raise InputError("the input changed while it was being described; run again with --overwrite")
        files = (folder / f"{number}.jsonl" for number in range(-(-size // WINDOW)))
        results = (json.loads(line) for path in files for line in path.read_bytes().splitlines())
        reader, counts = self.open_reader(), Counter[str]()
        write_results(output, reader, zip(reader, _counted(results, counts), strict=True), self.only_missing)
        logger.info("Wrote %s. %s", output, summarize_findings(counts))


def _claim(folder: Path, identity: dict[str, str], overwrite: bool) -> None:
    """Take over the folder of an unfinished job, unless its input, model or options differ from `identity`."""
    if done := list(folder.glob("*.jsonl")):
        changed = [name for name, value in read_json(folder / "job.json").items() if identity[name] != value]
        if changed and not overwrite:
            raise InputError(f"{folder}: cannot resume after a change of {' and '.join(changed)}; add --overwrite")
        for path in done if overwrite else []:
            path.unlink()
        logger.info("Starting again" if overwrite else "Resuming an unfinished job")
    write_json(folder / "job.json", identity)


def _counted(results: Iterable[dict[str, Any]], counts: Counter[str]) -> Iterator[dict[str, Any]]:
    for result in results:
        counts.update(["texts", *(key for key in (*FINDINGS, "error") if result.get(key))])
        yield result
