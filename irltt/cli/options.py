"""Turn the flags that several commands share into arguments for the library."""

import argparse
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.storage import check_writable
from irltt.tables.columns import NO_ROLES, Columns
from irltt.tables.io.formats.items import ReadOptions
from irltt.tables.io.roles import read_roles


def reading_options(args: argparse.Namespace, saved: Columns = NO_ROLES) -> dict[str, Any]:
    """Return the arguments of `Reader` and of `read_examples`."""
    return {"source": args.data, "columns": read_roles(**vars(args)), "saved": saved, **file_options(args)}


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that say how to read the data, as the fields of `ReadOptions`."""
    return vars(ReadOptions(args.encoding, args.sheet, args.skip_rows, args.language, args.data_revision))


def decoding_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the decoding flags that were given, as arguments of `TableToText`."""
    names = ("candidates", "block_loops", "num_beams", "max_new_tokens")
    settings = {name: value for name in names if (value := getattr(args, name))}
    return settings | {"block_loops": False} if args.no_block_loops else settings


def check_output_file(output: Path | None, args: argparse.Namespace) -> None:
    """Refuse an output file that is the input or cannot be written. `None` stands for standard output."""
    if output:
        if output.resolve() == Path(args.data).resolve():
            raise InputError(f"{output}: is the input; choose another --output")
        check_writable(output)
