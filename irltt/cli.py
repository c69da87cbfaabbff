"""The `irltt` command. Each subcommand imports what it needs, so that help and `data` start without torch."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irltt import __version__
from irltt.errors import InputError, located
from irltt.metrics.predictions import read_predictions
from irltt.metrics.protocols import format_score, paper_scores
from irltt.storage import check_writable, json_lines, write_text
from irltt.tables.example import Example
from irltt.tables.readers import read_examples
from irltt.tables.stats import describe


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, args_left = parser.parse_known_args(argv)
    if args_left and args.run is not _train:
        parser.error(f"unrecognized arguments: {' '.join(args_left)}")
    args.overrides = args_left
    logging.basicConfig(format="%(message)s")
    logging.getLogger("irltt").setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        args.run(args)
    except (InputError, FloatingPointError) as error:
        print(f"irltt: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("irltt", description="Train table-to-text generators by inverse RL.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = _command(commands, "train", _train, "run a recipe")
    train.add_argument("recipe", help="a YAML file, or a shipped recipe such as quickstart")
    train.add_argument("--overwrite", action="store_true", help="redo the stages that have changed since they ran")
    train.usage = "irltt train RECIPE [--output_dir DIR] [--data_dir DIR] [--KEY VALUE ...] [--overwrite]"
    train.epilog = "Any key can be set: --seed 1 for every stage, --stages.irl.num_train_epochs 5 for one."

    generate = _command(commands, "generate", _generate, "describe tables, as JSON Lines in their order")
    generate.add_argument("model", help="a saved model's folder, or its name on the Hub")
    _add_data(generate)
    _add_decoding(generate)

    evaluate = _command(commands, "evaluate", _evaluate, "score texts against their tables and references")
    _add_data(evaluate)
    source = evaluate.add_mutually_exclusive_group(required=True)
    source.add_argument("--predictions", type=Path, help='JSON Lines with "text", or one text a line')
    source.add_argument("--model", help="write the texts with this model")
    evaluate.add_argument("--protocol", choices=["paper"], default="paper", help="how to score (default: paper)")
    _add_decoding(evaluate)

    push = _command(commands, "push", _push, "upload a trained model to the Hub, without data or sample texts")
    push.add_argument("folder", type=Path, help="the run's output_dir")
    push.add_argument("repository", help="its name on the Hub, such as you/my-model")
    push.add_argument("--private", action="store_true", help="if the repository is new, make it private")

    data = commands.add_parser("data", help="convert or describe a file").add_subparsers(
        required=True, metavar="ACTION"
    )
    convert = _command(data, "convert", _convert, "print the tables as canonical JSON Lines")
    stats = _command(data, "stats", _stats, "count tables, slots and references")
    for command in (convert, stats):
        _add_data(command)
    for command in (generate, convert):
        command.add_argument("--output", type=Path, help="write to this file, not to standard output")
    for command in (evaluate, stats):
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _command(commands: Any, name: str, run: Any, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(run=run)
    return command


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", type=Path, help="a .jsonl, .csv, .tsv or WikiPerson .pkl file")
    command.add_argument("--text-column", help="the column with the descriptions")
    command.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")


def _add_decoding(command: argparse.ArgumentParser) -> None:
    command.add_argument("--num-beams", type=_positive, help="default: as saved with the model")
    command.add_argument("--max-new-tokens", type=_positive, help="default: as saved with the model")
    command.add_argument("--batch-size", type=_positive, default=16, help="tables decoded together (default: 16)")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _train(args: argparse.Namespace) -> None:
    from irltt.recipe.document import parse_overrides
    from irltt.recipe.run import run_recipe
    from irltt.recipe.schema import load_recipe
    from irltt.recipe.splits import load_splits
    from irltt.recipe.summary import print_summary
    from irltt.training.sharing import on_main

    _hide_file_bars()
    recipe = load_recipe(args.recipe, parse_overrides(args.overrides))
    splits = load_splits(recipe)
    on_main(print_summary, recipe, splits, run_recipe(recipe, splits, args.overwrite))


def _push(args: argparse.Namespace) -> None:
    from irltt.hub.card import render_card
    from irltt.hub.repository import Repository

    render_card(args.folder, args.repository)  # a wrong folder must not leave an empty repository behind
    print(Repository(args.repository, private=args.private or None).push(args.folder, "Upload with irltt"))


def _generate(args: argparse.Namespace) -> None:
    examples = _read(args)
    results = _describe(args, examples)
    _emit(args, json_lines({"id": item.id, **result} for item, result in zip(examples, results, strict=True)))


def _evaluate(args: argparse.Namespace) -> None:
    examples = _read(args)
    if not any(example.references for example in examples):
        logging.warning("%s has no references, so there is no BLEU, ROUGE-L or F1 (see --text-column)", args.data)
    if args.model is not None:
        texts = [result["text"] for result in _describe(args, examples)]
    else:
        texts = read_predictions(args.predictions, len(examples))
    _print_figures(args, paper_scores(texts, examples))


def _convert(args: argparse.Namespace) -> None:
    _emit(args, json_lines(example.to_dict() for example in _read(args)))


def _stats(args: argparse.Namespace) -> None:
    _print_figures(args, describe(_read(args)))


def _read(args: argparse.Namespace) -> list[Example]:
    examples = read_examples(args.data, args.text_column, args.encoding)
    if output := getattr(args, "output", None):
        if output.resolve() == args.data.resolve():
            raise InputError(f"{output}: is the input; choose another --output")
        check_writable(output)
    return examples


def _describe(args: argparse.Namespace, examples: list[Example]) -> list[dict[str, Any]]:
    from irltt.generator import TableToText

    _hide_file_bars()
    generator = TableToText.from_pretrained(args.model)
    settings = {name: value for name in ("num_beams", "max_new_tokens") if (value := getattr(args, name))}
    with located(str(args.data)):
        return generator(examples, batch_size=args.batch_size, **settings)


def _hide_file_bars() -> None:
    """Transformers draws a bar for every model that it reads or writes. Those for downloads stay."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{"delay": 5, "leave": False, **kwargs}))


def _emit(args: argparse.Namespace, text: str) -> None:
    if args.output:
        write_text(args.output, text)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()


def _print_figures(args: argparse.Namespace, figures: dict[str, float]) -> None:
    width = max(map(len, figures))
    lines = [f"{name:{width}}  {format_score(name, value)}" for name, value in figures.items()]
    print(json.dumps(figures) if args.json else "\n".join(lines))
