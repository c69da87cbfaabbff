"""Define the commands and their flags. Each command names the `module:function` of this package that runs it."""

import argparse
from pathlib import Path
from typing import Any, TypeAlias

from irltt import __version__
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.generation import BACKENDS
from irltt.metrics.names import EXTRA_METRICS, PROTOCOLS
from irltt.prepare.filtering import NER_MODEL, Thresholds

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
_NAMES: Any = {"type": lambda text: text.split(","), "action": "extend", "metavar": "A,B"}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("irltt", description="Train table-to-text generators by inverse RL.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_train(commands)
    _add_fit(commands)
    _add_generate(commands)
    _add_evaluate(commands)
    _add_check(commands)
    _add_export(commands)
    _add_predict(commands)
    _add_data_commands(commands.add_parser("data", help="convert, describe or split a file"))

    report = _command(commands, "runs:report", "write one HTML page on a run, or on several side by side")
    report.add_argument("runs", type=Path, nargs="+", metavar="run", help="a finished run's output_dir")
    report.add_argument("--output", type=Path, help="default: report.html, in the run's folder if there is one run")
    _add_overwrite(report)
    _add_judge(report, "the first run's")

    push = _command(commands, "runs:push", "upload a trained model to the Hub, without data or sample texts")
    push.add_argument("folder", type=Path, help="the run's output_dir, or the --output of irltt fit")
    push.add_argument("repository", help="its name on the Hub, such as you/my-model")
    push.add_argument("--revision", help="the branch to push to (default: main)")
    push.add_argument("--private", action="store_true", help="make a new repository private, and refuse a public one")
    push.add_argument("--with-examples", action="store_true", help="also upload the rows that the prompt shows")
    return parser


def _command(commands: Commands, function: str, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(function.partition(":")[2], help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(command=function)
    return command


def _add_train(commands: Commands) -> None:
    train = _command(commands, "train:train", "run a recipe, or go on with one that stopped")
    train.add_argument("recipe", help="a YAML file, or a shipped recipe such as quickstart")
    train.add_argument("--overwrite", action="store_true", help="redo the stages that have changed since they ran")
    train.add_argument("--dry-run", "--dry_run", action="store_true", help="only project the time, memory and disk")
    train.usage = "irltt train RECIPE [--output_dir DIR] [--data_dir DIR] [--KEY VALUE ...] [--overwrite] [--dry-run]"
    train.epilog = (
        "Any key can be set: --seed 1 for every stage, --stages.irl.num_train_epochs 5 for one. "
        "--max_minutes 60 ends the run in about an hour, with its best model saved."
    )


def _add_fit(commands: Commands) -> None:
    fit = _command(
        commands, "fit:fit", "learn a reward, or the judge's verdict, from choices, labels, ratings or a review"
    )
    fit.add_argument("--rewards", **_NAMES, help="built-in ones, reward models, or file.py:function")
    fit.add_argument("--more", **_NAMES, default=[], help="those of your own for which a higher score is better")
    fit.add_argument("--less", **_NAMES, default=[], help="those for which a lower score is better")
    fit.add_argument("--output", type=Path, metavar="FOLDER", help="save the reward here")
    fit.add_argument("--overwrite", action="store_true", help="replace a reward that is there")
    _add_judge(fit, "the sheet's own descriptions")
    _add_data(fit)


def _add_generate(commands: Commands) -> None:
    generate = _command(commands, "inference:generate", "describe tables, in their order, and check the texts")
    generate.add_argument("model", help="a run's folder, a model's name on the Hub, or its name at --base-url")
    generate.add_argument("--revision", help="the branch, tag or commit of a model on the Hub")
    generate.add_argument("--output", type=Path, help=".jsonl, or .csv, .tsv or .xlsx for your sheet with new columns")
    generate.add_argument("--only-missing", action="store_true", help="keep the descriptions that are there")
    generate.add_argument("--explain", action="store_true", help="give each finding's column and words")
    about = "do not resume an unfinished job, and replace the output; a sheet with your work is kept as a backup"
    generate.add_argument("--overwrite", action="store_true", help=about)
    _add_data(generate, takes_a_model=True)
    _add_decoding(generate)
    _add_judge(generate, "the one saved with the model")
    group = generate.add_argument_group("choosing and repairing, with --judge")
    about = "write up to about N candidates for a row until one is ready; 0 for none (default: 12, or 4 for a writer)"
    group.add_argument("--budget", type=_count, metavar="N", help=about)
    group.add_argument("--no-repair", action="store_true", help="neither drop nor add sentences")


def _add_evaluate(commands: Commands) -> None:
    evaluate = _command(commands, "evaluate:evaluate", "score texts against their tables and references")
    source = evaluate.add_mutually_exclusive_group(required=True)
    source.add_argument("--predictions", type=Path, help='JSON Lines with "text", or one text a line')
    source.add_argument("--model", help="write the texts with this model")
    evaluate.add_argument("--revision", help="the branch, tag or commit of a model on the Hub")
    evaluate.add_argument("--protocol", choices=PROTOCOLS, default="paper", help="how to score (default: paper)")
    evaluate.add_argument("--metrics", nargs="+", choices=EXTRA_METRICS, default=[], help="further metrics")
    evaluate.add_argument("--language-model", help="for perplexity (default: GPT-2)")
    evaluate.add_argument("--by-category", action="store_true", help="also score each category")
    evaluate.add_argument("--baseline", type=Path, help="another system's texts, for paired bootstrap intervals")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    _add_data(evaluate, takes_a_model=True)
    _add_decoding(evaluate)
    _add_judge(evaluate, "the one saved with --model, or else that of the references")


def _add_check(commands: Commands) -> None:
    check = _command(commands, "checking:check", "list what existing texts leave out or add")
    check.add_argument("--predictions", type=Path, help="check these texts, and not those in the data")
    check.add_argument("--fail", action="store_true", help="exit with status 1 if anything is found")
    check.add_argument("--output", type=Path, help=".jsonl, .html, or .csv, .tsv or .xlsx for your sheet with findings")
    about = "how many check a large file, without a judge (default: one for each core, up to 8)"
    check.add_argument("--processes", type=_positive, metavar="N", help=about)
    _add_overwrite(check)
    _add_data(check)
    _add_judge(check, "that of the descriptions in the data")


def _add_export(commands: Commands) -> None:
    export = _command(commands, "data:export", "write your own file with the texts that you accepted in a review")
    export.add_argument("--output", type=Path, required=True, help="a .csv, .tsv or .xlsx file")
    export.add_argument("--ready", action="store_true", help="also take the unreviewed drafts that the judge passed")
    _add_overwrite(export)
    _add_data(export)


def _add_overwrite(command: argparse.ArgumentParser) -> None:
    about = "replace the output; a sheet with your work is kept as a backup"
    command.add_argument("--overwrite", action="store_true", help=about)


def _add_predict(commands: Commands) -> None:
    predict = _command(commands, "inference:predict", "give labels, tags or programs with an energy network")
    predict.add_argument("model", help="a saved network's folder, or its name on the Hub")
    predict.add_argument("--revision", help="the branch, tag or commit of a model on the Hub")
    predict.add_argument("data", help="a file of examples, in a format of the network's task")
    predict.add_argument("--output", type=Path, help="write the JSON Lines to this file, not to standard output")
    _add_overwrite(predict)
    predict.add_argument("--encoding", help="such as cp1250, if the one that is detected is wrong")
    predict.add_argument("--batch-size", type=_positive, metavar="N", default=256, help="default: %(default)s")


def _add_data_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="ACTION")
    convert = _command(commands, "data:convert", "print the tables as canonical JSON Lines")
    convert.add_argument("--output", type=Path, help="write to this file, not to standard output")
    _add_overwrite(convert)
    stats = _command(commands, "data:stats", "count tables and words, and tell if the references are fit to imitate")
    stats.add_argument("--ner", nargs="?", const=NER_MODEL, metavar="MODEL", help="find entities with a model")

    prepare = _command(commands, "data:prepare", "filter as the paper does, and split without leaks")
    prepare.add_argument("--output", type=Path, required=True, help="the folder for train, validation and test.jsonl")
    prepare.add_argument("--overwrite", action="store_true", help="replace splits that are there")
    prepare.add_argument("--no-filter", action="store_true", help="only split")
    paper = Thresholds()
    prepare.add_argument("--min-slot-types", type=int, default=paper.min_slot_types, help="default: %(default)s")
    prepare.add_argument("--min-recall", type=_share, default=paper.min_recall, help="default: %(default)s")
    prepare.add_argument("--min-precision", type=_share, default=paper.min_precision, help="keep above: %(default)s")
    prepare.add_argument("--ner", default=NER_MODEL, metavar="MODEL", help="or 'none' (default: %(default)s)")
    for name in ("validation", "test"):
        prepare.add_argument(f"--{name}", type=_share, default=0.1, help="its share (default: %(default)s)")
    prepare.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    prepare.add_argument("--group-by", metavar="COLUMN", help="keep rows that agree in this column on one side")
    prepare.add_argument("--by-category", action="store_true", help="also write each category's splits to a folder")
    for command in (stats, prepare):
        command.add_argument("--json", action="store_true", help="print one JSON object")
    for command in (convert, stats, prepare):
        _add_data(command)


def _add_data(command: argparse.ArgumentParser, takes_a_model: bool = False) -> None:
    command.add_argument("data", help="a file of tables, a WebNLG folder, or owner/name[:config][@split] on the Hub")
    group = command.add_argument_group("reading the data")
    group.add_argument("--text-column", metavar="NAME", help="the column with the descriptions")
    group.add_argument("--required-columns", **_NAMES, help='columns that a text must mention even if they say "no"')
    group.add_argument("--context-columns", **_NAMES, help="columns that a text may use, but need not")
    group.add_argument("--reward-columns", **_NAMES, help="columns that only rewards see")
    group.add_argument("--ignore-columns", **_NAMES, help="columns that are dropped")
    group.add_argument("--aliases", metavar="FILE", help="YAML of {slot: {value: [phrase, ...]}}")
    group.add_argument("--encoding", help="such as cp1250, if the one that is detected is wrong")
    group.add_argument("--sheet", help="the sheet of a workbook that has several")
    group.add_argument("--skip-rows", type=int, default=0, metavar="N", help="skip N rows under the header")
    group.add_argument("--language", help="of the texts to read from WebNLG, such as ru")
    flags = ["--data-revision"] if takes_a_model else ["--data-revision", "--revision"]
    group.add_argument(*flags, metavar="REVISION", help="the branch, tag or commit of a data set on the Hub")


def _add_decoding(command: argparse.ArgumentParser) -> None:
    about = "a server with OpenAI's chat API, such as http://localhost:11434/v1; its key is read from IRLTT_API_KEY"
    command.add_argument("--base-url", "--base_url", metavar="URL", help=about)
    group = command.add_argument_group("decoding")
    group.add_argument("--candidates", type=_positive, metavar="N", help="keep the best of N by the learned reward")
    group.add_argument("--reward", metavar="SOURCE", help="choose by this fitted reward, among 4 unless you say")
    group.add_argument("--rewards", **_NAMES, help="your own functions in that reward, as file.py:function")
    loops = group.add_mutually_exclusive_group()
    loops.add_argument("--block-loops", action="store_true", help="forbid a text to repeat a run of its words")
    loops.add_argument("--no-block-loops", action="store_true", help="allow that, whatever the model saved")
    group.add_argument("--num-beams", type=_positive, metavar="N", help="default: as saved with the model")
    group.add_argument("--early-stopping", action="store_true", help="end a beam search once N texts are finished")
    group.add_argument("--max-new-tokens", type=_positive, metavar="N", help="default: as saved with the model")
    group.add_argument("--batch-size", type=_positive, metavar="N", default=16, help="default: 16 tables or requests")
    group.add_argument("--backend", choices=BACKENDS, default="torch", help="what decodes (default: %(default)s)")
    about = "tell a longer table in parts of N facts; 0 for never (default: as saved with the model)"
    group.add_argument("--facts-per-part", type=_count, metavar="N", help=about)
    group = command.add_argument_group("the prompt (default: as saved with the model)")
    group.add_argument("--instruction", metavar="TEXT", help="what the model is asked to do")
    group.add_argument("--examples", type=_count, metavar="N", help="show it N of your described rows")
    about = """the chat template's options, such as '{"enable_thinking": true}'"""
    group.add_argument("--chat-template-kwargs", metavar="JSON", help=about)


def _add_judge(command: argparse.ArgumentParser, usual_style: str) -> None:
    group = command.add_argument_group("judging what the texts mean")
    about = f"ask an entailment model; the default, {DEFAULT_JUDGE}, is for English"
    group.add_argument("--judge", nargs="?", const=DEFAULT_JUDGE, type=_model, metavar="MODEL", help=about)
    about = "int8 is faster on a CPU with AVX-512 VNNI, and a little less exact (default: float32)"
    group.add_argument("--judge-dtype", choices=["float32", "bfloat16", "int8"], help=about)
    about = f"approved descriptions or a model, whose recurring pitch is excused; or none (default: {usual_style})"
    group.add_argument("--house-style", metavar="SOURCE", help=about)
    about = "a sentence that holds for every row, and so is no invention; repeat the flag for more"
    group.add_argument("--always-true", action="append", metavar="SENTENCE", help=about)


def _model(text: str) -> str:
    if Path(text).is_file() or Path(text, "irltt_config.json").is_file():
        raise argparse.ArgumentTypeError(f"{text} is not an entailment model; for the default one, put --judge last")
    return text


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, got {text!r}")
    return int(text)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, got {text!r}")
    return float(text)
