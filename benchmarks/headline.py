"""Time and peak memory of `irltt train few_descriptions`, by its new rows: `python benchmarks/headline.py 100 1000`.

The sheet has the homeware shop's 25 descriptions, and new rows that mix the values of its others.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed.workloads import DATA

FIRST_DRAFT = "The model is still learning"  # the line after the first drafts


def write_sheet(path: Path, size: int) -> None:
    with (DATA / "shop/products.csv").open(encoding="utf-8", newline="") as file:
        rows, rng = list(csv.DictReader(file)), random.Random(0)
    mixed = ("name", "colour", "size", "weight", "price")  # the others go with the category
    new = [
        rng.choice(rows) | {name: rng.choice(rows)[name] for name in mixed} | {"id": 1000 + number, "description": ""}
        for number in range(size)
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows([*(row for row in rows if row["description"]), *new])


def measure(size: int, folder: Path) -> dict[str, int]:
    write_sheet(folder / "products.csv", size)
    command = [sys.executable, "-m", "irltt", "train", "few_descriptions", "--data.train", "products.csv"]
    start, figures = time.monotonic(), {"rows": size}
    process = subprocess.Popen(command, cwd=folder, stdout=sys.stderr, stderr=subprocess.PIPE, text=True)
    for line in process.stderr:
        print(f"{time.monotonic() - start:5.0f} {line}", end="", file=sys.stderr)
        if FIRST_DRAFT in line:
            figures["seconds to the first draft"] = round(time.monotonic() - start)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The recipe failed")
    return figures | {"seconds": round(time.monotonic() - start), "peak_mb": usage.ru_maxrss // 1024}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", type=int, metavar="ROWS")
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(size, Path(folder))), flush=True)
