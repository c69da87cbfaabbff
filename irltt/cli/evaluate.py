"""The command `evaluate` scores texts against their tables and references."""

import argparse
import json
import logging

from irltt.cli.options import decoding_settings, load_judge, open_sheet
from irltt.errors import located
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.metrics.names import JUDGED
from irltt.reports.terminal import print_figures, print_grid
from irltt.sheets.predictions import read_descriptions

logger = logging.getLogger(__name__)


def evaluate(args: argparse.Namespace) -> None:
    from irltt.metrics.system import score_system

    if args.model is None:
        examples = (sheet := open_sheet(args)).examples()
        texts = read_descriptions(args.predictions, examples, sheet)
    else:
        from irltt.cli.inference import load_generator

        generator = load_generator(args)
        examples = (sheet := open_sheet(args, generator.columns)).examples()
        generator.columns = examples.columns  # the flags win over what the model saved
    baseline = args.baseline and read_descriptions(args.baseline, examples, sheet)
    if not any(example.references for example in examples):
        logger.warning("%s has no references, so there is no BLEU, ROUGE-L or F1 (see --text-column)", args.data)
    if not set(JUDGED).isdisjoint(args.metrics):
        args.judge = args.judge or DEFAULT_JUDGE
    judge = load_judge(args, generator.house_style if args.model else None, examples)
    if args.model is not None:
        with located(args.data):
            written = generator(examples, batch_size=args.batch_size, **decoding_settings(args))
        texts = [result["text"] for result in written]

    options = (args.protocol, args.metrics, args.by_category, baseline, args.language_model, judge)
    result = score_system(texts, examples, *options)
    if args.json:
        print(json.dumps(result))
        return
    categories, differences = result.pop("categories", None), result.pop("against_baseline", None)
    print_figures(result)
    if categories:
        print_grid("category", categories)
    if differences:
        print_grid("95% interval", differences, scale_by_row=True)
