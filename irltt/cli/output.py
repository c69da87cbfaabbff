"""Write a command's records to a file or to standard output."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from irltt.storage import json_lines, write_text


def write_records(records: Iterable[Mapping[str, Any]], output: Path | None = None) -> None:
    """Write JSON Lines to the file `output`, or else to standard output."""
    if output:
        write_text(output, json_lines(records))
    else:
        sys.stdout.buffer.writelines(json_lines([record]).encode() for record in records)
        sys.stdout.flush()
