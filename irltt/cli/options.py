"""Turn the flags that several commands share into arguments for the library."""

import argparse
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.sheets.sheet import Purpose, Sheet, read_examples
from irltt.storage.files import check_writable
from irltt.storage.outputs import Output
from irltt.tables.columns import NO_ROLES, Columns
from irltt.tables.io.formats.items import ReadOptions
from irltt.tables.io.roles import read_roles


def open_sheet(args: argparse.Namespace, saved: Columns = NO_ROLES, purpose: Purpose = "use", **reading: Any) -> Sheet:
    """Open the command's data as its flags say. `saved` are the roles of its model."""
    options = ReadOptions(args.encoding, args.sheet, args.skip_rows, args.language, args.data_revision)
    return Sheet(args.data, read_roles(**vars(args)), saved=saved, purpose=purpose, **vars(options), **reading)


def decoding_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the decoding flags that were given, as arguments of `TableToText`."""
    names = ("candidates", "block_loops", "num_beams", "early_stopping", "max_new_tokens")
    settings = {name: value for name in names if (value := getattr(args, name))}
    settings |= {name: value for name in ("facts_per_part", "budget") if (value := vars(args).get(name)) is not None}
    return settings | {name: False for name in ("block_loops", "repair") if vars(args).get(f"no_{name}")}


def load_judge(args: argparse.Namespace, saved_style: Any, examples: Any = (), device: Any = None) -> Any:
    """Return the `Judge` that the flags ask for, or `None`.

    Without `--house-style`, its style is `saved_style` or, failing that, is learned from the approved `examples`.
    """
    if not args.judge:
        for name in ("house_style", "judge_dtype", "always_true", "budget", "no_repair"):
            if vars(args).get(name):
                raise InputError(f"--{name.replace('_', '-')} is for the judge; add --judge")
        return None
    from irltt.cli.process import prepare_process
    from irltt.faithfulness.judging.judge import Judge
    from irltt.faithfulness.judging.style import HouseStyle

    prepare_process()
    if (style := args.house_style) is None:
        style = saved_style or HouseStyle.learn(examples)
    elif style == "none":
        style = None
    elif Path(style).is_file() and "data" in args:  # it has the same columns as the data
        style = read_examples(style, saved=read_roles(**vars(args)), purpose="as written")
    options = {"always_true": args.always_true or (), "device": device, "dtype": args.judge_dtype or "float32"}
    judge = Judge.from_pretrained(args.judge, house_style=style, **options)
    if args.house_style is None:
        judge.use_descriptions(examples)
    return judge


def output_of(args: argparse.Namespace, path: Path | None = None) -> Output | None:
    """Return `path` or `--output`, unless it is an input or cannot be written. `None` stands for standard output."""
    if not (path := path or args.output):
        return None
    inputs = (getattr(args, name, None) for name in ("data", "predictions", "house_style", "aliases"))
    if path.resolve() in (Path(name).resolve() for name in inputs if name):
        raise InputError(f"{path}: is the input; choose another --output")
    check_writable(path)
    return Output(path, args.overwrite)
