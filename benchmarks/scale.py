"""Time and peak memory of the commands at 10,000 and 100,000 rows: `python benchmarks/scale.py`.

The rows are synthetic towns. The model is tiny and writes 8 tokens, so that irltt's own work shows.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from irltt.prepare.synthetic import synthetic_towns

SIZES = (10_000, 100_000)
TINY_MODEL = "--data.synthetic 100 --max_steps 1 --model_init_kwargs.hidden_size 16"
COMMANDS = {
    "generate": "generate model towns.csv --output out.csv --num-beams 1 --max-new-tokens 8 --batch-size 128",
    "data convert": "data convert towns.csv",
}


def write_towns(path: Path, size: int) -> None:
    names = sorted({slot["slot"] for example in synthetic_towns(100) for slot in example.table})
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*names, "text"])
        writer.writeheader()
        for example in (example for seed in range(size // 1000) for example in synthetic_towns(1000, seed)):
            writer.writerow({slot["slot"]: slot["value"] for slot in example.table} | {"text": example.references[0]})


def run(command: str, folder: str) -> tuple[float, float]:
    """Seconds, and peak resident megabytes (on Linux)."""
    start, quiet = time.monotonic(), subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-m", "irltt", *command.split()], cwd=folder, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"irltt {command} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run(f"train quickstart --output_dir model {TINY_MODEL}", folder)
        for size in SIZES:
            write_towns(Path(folder, "towns.csv"), size)
            for name, command in COMMANDS.items():
                print("{}, {:,} rows: {:.1f} s, {:.0f} MB".format(name, size, *run(command, folder)), flush=True)
