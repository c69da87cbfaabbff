"""The command `check` lists what existing texts leave out or add, and with a judge says which are ready."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from irltt.cli.options import check_output_file, load_judge, reading_options, texts_in
from irltt.cli.output import write_records
from irltt.errors import InputError
from irltt.faithfulness.checks import FINDINGS, Case, check_cases, labels_of, summarize_findings, worst_of
from irltt.tables.columns import Examples
from irltt.tables.io.added_columns import GENERATED_TEXT
from irltt.tables.io.readers import Entry, Reader

logger = logging.getLogger(__name__)

Result = dict[str, Any]

# The descriptions that are being checked are not approved, so a phrase of theirs must be far more common to count.
_SHARE_IN_CHECKED_TEXTS = 0.1


def check(args: argparse.Namespace) -> int:
    check_output_file(args.output, args)
    reader = _open(args)
    _check_output(args, reader)
    examples = reader.read_all()
    texts = _texts(examples, args)
    # A phrase that many drafts share is no part of the house style.
    by_people = Reader(**reading_options(args)).read_all() if args.judge and reader.review.has_drafts else examples
    judge = load_judge(args, None, by_people, 0 if args.predictions else _SHARE_IN_CHECKED_TEXTS)
    cut_off = _still_cut_off(reader, args) - {""}
    cases = [Case(each.table, text, text in cut_off) for each, own in zip(examples, texts, strict=True) for text in own]
    checked = iter(check_cases(cases, judge, progress=True))
    results = [[{"id": each.id, **next(checked)} for _ in own] for each, own in zip(examples, texts, strict=True)]
    _write(results, examples, args)
    counts = Counter(label for own in results for result in own for label in labels_of(result))
    logger.info("%s%s", f"Wrote {args.output}. " if args.output else "", summarize_findings(counts))
    return int(args.fail and any(counts[label] for label in (*FINDINGS, "review")))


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


def _texts(examples: Examples, args: argparse.Namespace) -> list[list[str]]:
    """Return the texts to check for each table."""
    if args.predictions:
        return [[text] for text in texts_in(args.predictions, examples, args)]
    if not any(example.references for example in examples):
        cure = "name their column with --text-column, or give --predictions"
        raise InputError(f"{args.data}: has no texts to check; {cure}")
    return [example.references or [""] for example in examples]


def _still_cut_off(reader: Reader, args: argparse.Namespace) -> set[str]:
    """Return the texts that `irltt generate` marked as cut off in this sheet, unless the user has ended them since."""
    added = reader.sheet.added if reader.sheet else {}
    if "problems" not in added:
        return set()
    rows = (row for entry in Reader(**reading_options(args), drafts=True) for row in entry.rows)
    cells = (cell for row in rows if "cut_off" in row.text(added["problems"]) for cell in row.texts)
    return {cell for cell in cells if not cell.endswith((*".!?。",))}


def _write(results: list[list[Result]], examples: Examples, args: argparse.Namespace) -> None:
    suffix = args.output.suffix.lower() if args.output else ""
    if suffix in (".html", ".htm"):
        from irltt.reports.page import write_checked

        records = [
            result | {"table": each.table} for each, own in zip(examples, results, strict=True) for result in own
        ]
        write_checked(Path(args.data).name, records, args.output)
    elif suffix in (".csv", ".tsv", ".xlsx"):
        from irltt.tables.io.writers import Additions, write_results

        reader = Reader(**reading_options(args), drafts=True)
        additions = Additions(texts=args.predictions not in (None, Path(args.data)), judged=bool(args.judge))
        write_results(args.output, reader, _by_row(reader, results), additions)
    else:
        write_records((result for own in results for result in own), args.output)


def _by_row(reader: Reader, results: list[list[Result]]) -> Iterator[tuple[Entry, Result]]:
    """Give each row the findings of its own text. A row with several texts gets the findings of them all."""
    for entry, own in zip(reader, results, strict=True):
        if len(own) == len(entry.rows) and not reader.is_shop_export:
            yield from ((replace(entry, rows=[row]), result) for row, result in zip(entry.rows, own, strict=True))
        else:
            yield entry, worst_of(own)
