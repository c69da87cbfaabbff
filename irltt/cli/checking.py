"""The command `check` lists what existing texts leave out or add, and with a judge says which are ready."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from more_itertools import consume

from irltt.cli.allocator import collecting_rarely
from irltt.cli.options import check_output_file, load_judge, options_for, reading_options
from irltt.cli.output import write_records
from irltt.errors import InputError
from irltt.faithfulness.checks import FINDINGS, Case, check_cases, labels_of, summarize_findings, worst_of
from irltt.faithfulness.streaming import check_stream, usable_cores
from irltt.tables.columns import Examples
from irltt.tables.example import Example
from irltt.tables.io.added_columns import GENERATED_TEXT
from irltt.tables.io.predictions import iter_predictions, with_predictions
from irltt.tables.io.readers import Entry, Reader
from irltt.tables.markup import plain_texts

logger = logging.getLogger(__name__)

Result = dict[str, Any]

# The descriptions that are being checked are not approved, so a phrase of theirs must be far more common to count.
_SHARE_IN_CHECKED_TEXTS = 0.1
_MOST_PROCESSES = 8  # one process reads and writes for them all, and cannot keep more at work


class _Task(NamedTuple):
    """A table as it was read, with the texts to check against it."""

    entry: Entry
    example: Example
    texts: list[str]


Checked = Iterable[tuple[_Task, list[Result]]]


def check(args: argparse.Namespace) -> int:
    check_output_file(args.output, args)
    reader = _open(args)
    _check_output(args, reader)
    counts: Counter[str] = Counter()
    with nullcontext() if args.judge else collecting_rarely():
        _write(_checked(reader, args, counts), reader, args)
    logger.info("%s%s", f"Wrote {args.output}. " if args.output else "", summarize_findings(counts))
    return int(args.fail and any(counts[label] for label in (*FINDINGS, "review")))


def _checked(reader: Reader, args: argparse.Namespace, counts: Counter[str]) -> Checked:
    """Yield each table with the results of its texts, and count their labels. Only a judge needs all tables at once."""
    tasks: Iterable[_Task] = _tasks(reader, args)
    examples = Examples([], reader.columns)
    if args.judge:
        tasks = list(tasks)
        examples = Examples((task.example for task in tasks), reader.columns)
        if reader.review.has_drafts:  # a phrase that many drafts share is no part of the house style
            examples = Reader(**reading_options(args)).read_all()
    judge = load_judge(args, None, examples, 0 if args.predictions else _SHARE_IN_CHECKED_TEXTS)
    cut_off = _still_cut_off(reader, args) - {""}
    tasks, ahead = tee(tasks)
    cases = (Case(task.example.table, text, text in cut_off) for task in ahead for text in task.texts)
    if judge:
        results = iter(check_cases(list(cases), judge, progress=True))
    else:
        results = check_stream(cases, args.processes or min(usable_cores(), _MOST_PROCESSES))
    for task in tasks:
        own = [{"id": task.example.id, **result} for result in islice(results, len(task.texts))]
        counts.update([label for result in own for label in labels_of(result)])
        yield task, own
    consume(results)  # which ends the other processes


def _open(args: argparse.Namespace) -> Reader:
    reader = Reader(**reading_options(args), drafts=True)
    generated = reader.sheet.added.get(GENERATED_TEXT) if reader.sheet else None
    if generated is not None and args.text_column in (None, reader.header[generated]):
        # The sheet came from `irltt generate`, so the texts to check are the generated ones.
        args.predictions, args.text_column = args.predictions or Path(args.data), None
        reader = Reader(**reading_options(args), drafts=True)
    return reader


def _check_output(args: argparse.Namespace, reader: Reader) -> None:
    if args.output:
        from irltt.tables.io.writers import check_output

        check_output(args.output, reader)


def _tasks(reader: Reader, args: argparse.Namespace) -> Iterator[_Task]:
    """Yield each table with the texts to check, and stop at the first bad one."""
    tasks = (_task(entry) for entry in reader)
    if args.predictions:
        texts = iter_predictions(args.predictions, reader.columns, **options_for(args.predictions, args))
        for task, text in with_predictions(tasks, texts, args.predictions):
            yield task._replace(texts=plain_texts([text], task.example.table))
        return
    has_texts = False
    for task in tasks:
        has_texts |= bool(task.example.references)
        yield task
    if not has_texts:
        cure = "name their column with --text-column, or give --predictions"
        raise InputError(f"{args.data}: has no texts to check; {cure}")


def _task(entry: Entry) -> _Task:
    if entry.example is None:
        raise InputError(f"{entry.place}: {entry.error}")
    return _Task(entry, entry.example, entry.example.references or [""])


def _still_cut_off(reader: Reader, args: argparse.Namespace) -> set[str]:
    """Return the texts that `irltt generate` marked as cut off in this sheet, unless the user has ended them since."""
    added = reader.sheet.added if reader.sheet else {}
    if "problems" not in added:
        return set()
    rows = (row for entry in Reader(**reading_options(args), drafts=True) for row in entry.rows)
    cells = (cell for row in rows if "cut_off" in row.text(added["problems"]) for cell in row.texts)
    return {cell for cell in cells if not cell.endswith((*".!?。",))}


def _write(checked: Checked, reader: Reader, args: argparse.Namespace) -> None:
    suffix = args.output.suffix.lower() if args.output else ""
    if suffix in (".html", ".htm"):
        from irltt.reports.page import write_checked

        records = [result | {"table": task.example.table} for task, own in checked for result in own]
        write_checked(Path(args.data).name, records, args.output)
    elif suffix in (".csv", ".tsv", ".xlsx"):
        from irltt.tables.io.writers import Additions, write_results

        additions = Additions(texts=args.predictions not in (None, Path(args.data)), judged=bool(args.judge))
        write_results(args.output, reader, _by_row(reader, checked), additions)
    else:
        write_records((result for _, own in checked for result in own), args.output)


def _by_row(reader: Reader, checked: Checked) -> Iterator[tuple[Entry, Result]]:
    """Give each row the findings of its own text. A row with several texts gets the findings of them all."""
    for (entry, _, _), own in checked:
        if len(own) == len(entry.rows) and not reader.is_shop_export:
            yield from ((replace(entry, rows=[row]), result) for row, result in zip(entry.rows, own, strict=True))
        else:
            yield entry, worst_of(own)
