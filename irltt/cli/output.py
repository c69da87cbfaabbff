"""Write a command's records to a file or to standard output."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any

from irltt.storage.files import json_lines
from irltt.storage.outputs import Output

_HELD_IN_MEMORY = 2**20  # bytes


def write_records(records: Iterable[Mapping[str, Any]], output: Output | None = None) -> None:
    """Write JSON Lines to the file `output`, or else to standard output. If `records` fails, nothing is written."""
    lines = (json_lines([record]) for record in records)
    if output:
        with output.writing(checks_last=True) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(lines)
        return
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
        for line in lines:  # `writelines` would take them all before it moves to the disk
            spool.write(line.encode())
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
    sys.stdout.flush()
