"""The command `check` lists what existing texts leave out or add, and with a judge says which are ready."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from more_itertools import consume

from irltt.cli.allocator import collecting_rarely
from irltt.cli.options import load_judge, open_sheet, output_of
from irltt.cli.output import write_records
from irltt.errors import InputError
from irltt.faithfulness.checks import (
    FINDINGS,
    Case,
    Check,
    Finding,
    check_cases,
    labels_of,
    summarize_findings,
    worst_of,
)
from irltt.faithfulness.streaming import check_stream, usable_cores
from irltt.sheets.audit import Audit
from irltt.sheets.drafts import State
from irltt.sheets.entries import Entry
from irltt.sheets.predictions import iter_predictions, with_predictions
from irltt.sheets.results import Additions, Results, sheet_output, with_changes, write_results
from irltt.sheets.saving import is_sheet_name
from irltt.sheets.sheet import Sheet
from irltt.storage.outputs import Output
from irltt.tables.example import Example
from irltt.tables.markup import plain_texts

logger = logging.getLogger(__name__)

_MOST_PROCESSES = 8  # one process reads and writes for them all, and cannot keep more at work


class _Task(NamedTuple):
    """A table as it was read, with the texts to check against it."""

    entry: Entry
    example: Example
    texts: list[str]


Checked = Iterable[tuple[_Task, list[Check]]]


def check(args: argparse.Namespace) -> int:
    output, sheet = output_of(args), open_sheet(args)
    if output and is_sheet_name(output.path, sheet):
        output = sheet_output(output, sheet)
        output.check()
    counts, audit = Counter[str](), Audit()
    with nullcontext() if args.judge else collecting_rarely():
        _write(_checked(sheet, args, counts, audit), sheet, output, args)
    logger.info("%s%s", f"Wrote {args.output}. " if args.output else "", summarize_findings(counts, audit.in_words()))
    return int(args.fail and any(counts[label] for label in (*FINDINGS, "review")))


def _checked(sheet: Sheet, args: argparse.Namespace, counts: Counter[str], audit: Audit) -> Checked:
    """Yield each table with the results of its texts, and count their labels. Only a judge needs all tables at once."""
    tasks = list(_tasks(sheet, args)) if args.judge else _tasks(sheet, args)
    judge = _judge(args, sheet, [task.example for task in tasks] if args.judge else [])
    tasks, ahead = tee(tasks)
    cases = (Case(task.example.table, text, _is_cut_off(task.entry, text)) for task in ahead for text in task.texts)
    if judge:
        results = iter(check_cases(list(cases), judge, progress=True))
    else:
        results = check_stream(cases, args.processes or min(usable_cores(), _MOST_PROCESSES))
    for task in tasks:
        own = list(islice(results, len(task.texts)))
        own = own if args.predictions else [_with_its_history(task.entry, check) for check in own]
        audit.add(task.entry)
        counts.update([label for record in _records(task, own) for label in labels_of(record)])
        yield task, own
    consume(results)  # which ends the other processes


def _judge(args: argparse.Namespace, sheet: Sheet, examples: list[Example]) -> Any:
    """The texts that are being checked excuse no claim. They only set the scale of wording."""
    judge = load_judge(args, None, examples if args.predictions or sheet.own.drafts else [])
    if judge:
        from irltt.irl.reviewing import learn_from_review

        if args.house_style is None:
            judge.use_descriptions(examples)
        learn_from_review(judge, examples)
    return judge


def _with_its_history(entry: Entry, check: Check) -> Check:
    """How a draft came about counts against it until a person has reviewed it."""
    is_unreviewed = check.verdict and any(draft.state is State.UNREVIEWED for draft in entry.review.drafts)
    for kind in ("template", "borderline"):
        if is_unreviewed and kind in entry.review.cell("problems").split("; "):
            check = check.with_finding(Finding(kind))
    return with_changes(entry, check)


def _records(task: _Task, checks: Sequence[Check]) -> list[dict[str, Any]]:
    """A row without a text gets one record, which has no findings."""
    records = [check.to_dict() for check in checks] or [Check("").to_dict() | {"blank": True}]
    return [{"id": task.example.id, **record} for record in records]


def _tasks(sheet: Sheet, args: argparse.Namespace) -> Iterator[_Task]:
    """Yield each table with the texts to check, and stop at the first bad one."""
    tasks = map(_task, sheet)
    if args.predictions:
        for task, text in with_predictions(tasks, iter_predictions(args.predictions, sheet), args.predictions):
            yield task._replace(texts=plain_texts([text], task.example.table))
        return
    has_texts = False
    for task in tasks:
        has_texts |= bool(task.texts)
        yield task
    if not has_texts:
        cure = "name their column with --text-column, or give --predictions"
        raise InputError(f"{args.data}: has no texts to check; {cure}")


def _task(entry: Entry) -> _Task:
    if entry.example is None:
        raise InputError(f"{entry.place}: {entry.error}")
    return _Task(entry, entry.example, entry.texts)


def _is_cut_off(entry: Entry, text: str) -> bool:
    """A text that `irltt generate` marked as cut off stays so until the user has ended it."""
    return "cut_off" in entry.review.cell("problems") and text in entry.texts and not text.endswith((*".!?。",))


def _write(checked: Checked, sheet: Sheet, output: Output | None, args: argparse.Namespace) -> None:
    if output and output.is_sheet:
        additions = Additions(texts=args.predictions not in (None, Path(args.data)), judged=bool(args.judge))
        write_results(output, sheet, _by_row(sheet, checked), additions)
    elif output and output.path.suffix.lower() in (".html", ".htm"):
        from irltt.reports.page import checked_page

        records = [each | {"table": task.example.table} for task, own in checked if own for each in _records(task, own)]
        with output.writing() as partial:
            partial.write_text(checked_page(Path(args.data).name, records), encoding="utf-8")
    else:
        write_records((record for task, own in checked for record in _records(task, own)), output)


def _by_row(sheet: Sheet, checked: Checked) -> Results:
    """Give each row the findings of its own text. A row with several texts gets the findings of them all."""
    for task, own in checked:
        is_by_row = not own or (len(own) == len(task.entry.rows) and not sheet.form.is_shop)
        yield task.entry, _records(task, own if is_by_row else [worst_of(own)])
