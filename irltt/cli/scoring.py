"""The commands `evaluate` and `check` compare texts with their tables and references."""

import argparse
import json
import logging
from collections import Counter
from pathlib import Path

from irltt.cli.options import decoding_settings, file_options, reading_options
from irltt.cli.output import write_records
from irltt.errors import InputError, located
from irltt.faithfulness.checks import FINDINGS, check_text, summarize_findings
from irltt.reports.terminal import print_figures, print_grid
from irltt.tables.columns import Examples
from irltt.tables.io.added_columns import GENERATED_TEXT
from irltt.tables.io.predictions import read_descriptions
from irltt.tables.io.readers import Reader, read_examples

logger = logging.getLogger(__name__)


def evaluate(args: argparse.Namespace) -> None:
    from irltt.metrics.scoring import score_system

    if args.model is None:
        examples = read_examples(**reading_options(args))
        texts = _texts_in(args.predictions, examples, args)
    else:
        from irltt.cli.inference import load_generator

        generator = load_generator(args)
        examples = read_examples(**reading_options(args, generator.columns))
        generator.columns = examples.columns  # the flags win over what the model saved
    baseline = args.baseline and _texts_in(args.baseline, examples, args)
    if not any(example.references for example in examples):
        logger.warning("%s has no references, so there is no BLEU, ROUGE-L or F1 (see --text-column)", args.data)
    if args.model is not None:
        with located(args.data):
            written = generator(examples, batch_size=args.batch_size, **decoding_settings(args))
        texts = [result["text"] for result in written]

    result = score_system(texts, examples, args.protocol, args.metrics, args.by_category, baseline, args.language_model)
    if args.json:
        print(json.dumps(result))
        return
    categories, differences = result.pop("categories", None), result.pop("against_baseline", None)
    print_figures(result)
    if categories:
        print_grid("category", categories)
    if differences:
        print_grid("95% interval", differences, scale_by_row=True)


def check(args: argparse.Namespace) -> int:
    reader = Reader(**reading_options(args))
    generated = reader.sheet.added.get(GENERATED_TEXT) if reader.sheet else None
    if generated is not None and args.text_column in (None, reader.header[generated]):
        # The sheet came from `irltt generate`, so the texts to check are the generated ones.
        args.predictions, args.text_column = args.predictions or Path(args.data), None
        reader = Reader(**reading_options(args))
    examples = reader.read_all()
    if args.predictions:
        pairs = list(zip(examples, _texts_in(args.predictions, examples, args), strict=True))
    elif any(example.references for example in examples):
        pairs = [(example, text) for example in examples for text in example.references or [""]]
    else:
        cure = "name their column with --text-column, or give --predictions"
        raise InputError(f"{args.data}: has no texts to check; {cure}")
    results = [{"id": example.id, "text": text, **check_text(example.table, text)} for example, text in pairs]
    write_records(results)
    found = Counter(key for result in results for key in FINDINGS if result[key])
    logger.info("%s", summarize_findings(found + Counter(texts=len(results))))
    return int(args.fail and bool(found))


def _texts_in(path: Path, examples: Examples, args: argparse.Namespace) -> list[str]:
    """Read a file of texts. `--encoding` and `--sheet` speak of the data, so they hold only if that is this file."""
    options = file_options(args) if path == Path(args.data) else {}
    return read_descriptions(path, examples, **options)
