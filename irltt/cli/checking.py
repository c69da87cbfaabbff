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
from irltt.faithfulness.checks import FINDINGS, Case, check_cases, labels_of, summarize_findings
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
    judge = load_judge(args, args.judge and _own_style(examples, args))
    cases = [Case(example.table, text) for example, own in zip(examples, texts, strict=True) for text in own]
    checked = iter(check_cases(cases, judge, progress=True))
    results = [[{"id": each.id, **next(checked)} for _ in own] for each, own in zip(examples, texts, strict=True)]
    _write(results, examples, args)
    counts = Counter(label for own in results for result in own for label in labels_of(result))
    logger.info("%s%s", f"Wrote {args.output}. " if args.output else "", summarize_findings(counts))
    return int(args.fail and any(counts[label] for label in (*FINDINGS, "review")))


def _open(args: argparse.Namespace) -> Reader:
    reader = Reader(**reading_options(args))
    generated = reader.sheet.added.get(GENERATED_TEXT) if reader.sheet else None
    if generated is not None and args.text_column in (None, reader.header[generated]):
        # The sheet came from `irltt generate`, so the texts to check are the generated ones.
        args.predictions, args.text_column = args.predictions or Path(args.data), None
        reader = Reader(**reading_options(args))
    return reader


def _check_output(args: argparse.Namespace, reader: Reader) -> None:
    if args.output:
        from irltt.tables.io.writers import check_output

        check_output(args.output, reader)
        if args.predictions and args.output.resolve() == args.predictions.resolve():
            raise InputError(f"{args.output}: holds the texts to check; choose another --output")


def _texts(examples: Examples, args: argparse.Namespace) -> list[list[str]]:
    """Return the texts to check for each table."""
    if args.predictions:
        return [[text] for text in texts_in(args.predictions, examples, args)]
    if not any(example.references for example in examples):
        cure = "name their column with --text-column, or give --predictions"
        raise InputError(f"{args.data}: has no texts to check; {cure}")
    return [example.references or [""] for example in examples]


def _own_style(examples: Examples, args: argparse.Namespace) -> Any:
    from irltt.faithfulness.judging.style import HouseStyle

    return HouseStyle.learn(examples) if args.predictions else HouseStyle.learn(examples, _SHARE_IN_CHECKED_TEXTS)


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

        reader = Reader(**reading_options(args))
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
            yield entry, {key: _worst([result[key] for result in own]) for key in own[0]}


def _worst(values: list[Any]) -> Any:
    """Join one key of several results: all the findings, the lowest score, or "review" if any verdict is that."""
    if isinstance(values[0], list):
        return [finding for own in values for finding in own]
    return "review" if "review" in values else min(values)
