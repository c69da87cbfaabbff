"""Rows a second and peak memory of `irltt check` without a judge: `python benchmarks/checking.py [ROWS]`. For Linux.

It checks ROWS rows (whole thousands; 3,000 by default) and ten times as many, in one process and on all cores. The rate
comes from the difference between the two, so it leaves out start-up. No two rows are alike.
"""

import csv
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from scale import write_towns
from tabulate import tabulate

from irltt.faithfulness.streaming import usable_cores

SHOP = Path(__file__).parent / "data" / "outdoor_products.csv"


def write_shop(path: Path, size: int) -> None:
    """Write the shop's described products again and again, with new names, weights, lengths and prices."""
    with SHOP.open(encoding="utf-8", newline="") as file:
        products = [row for row in csv.DictReader(file) if row["description"]]
    rng = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(products[0]))
        writer.writeheader()
        writer.writerows(varied(rng.choice(products), rng) | {"id": number} for number in range(size))


def varied(product: dict[str, str], rng: random.Random) -> dict[str, str]:
    new = {product["name"]: "".join(rng.choices("aeioulmnrstv", k=7)).title()}
    for column, most in (("weight_g", 3000), ("packed_length", 99), ("price", 900)):
        old = re.search(r"\d+", product[column])[0]
        if re.search(rf"(?<![\d.])\b{old}\b", product["description"]):  # and not only in another unit
            new[old] = str(rng.randint(10, most))
    pattern = re.compile(rf"(?<![\d.])\b(?:{'|'.join(new)})\b")
    return {column: pattern.sub(lambda match: new[match[0]], cell) for column, cell in product.items()}


def megabytes(process: psutil.Process) -> float:
    """The memory of a process and its children, with the pages that they share counted once."""
    try:
        return sum(each.memory_full_info().pss for each in (process, *process.children())) / 2**20
    except psutil.NoSuchProcess:  # it has just ended
        return 0


def measure(path: Path, processes: int) -> tuple[float, float, float]:
    """Seconds, processor seconds, and peak megabytes."""
    command = [sys.executable, "-m", "irltt", "check", path, "--processes", str(processes)]
    start, before, peak = time.monotonic(), os.times(), 0.0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, megabytes(process))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"irltt check {path.name} failed")
    return time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak


if __name__ == "__main__":
    few = int(sys.argv[1]) if sys.argv[1:] else 3000
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (("towns", write_towns), ("shop", write_shop)):
            paths = {size: Path(folder, f"{size}.csv") for size in (few, 10 * few)}
            for size, path in paths.items():
                write(path, size)
            for processes in sorted({1, usable_cores()}):
                small, large = (measure(path, processes) for path in paths.values())
                rates = [9 * few / (large[clock] - small[clock]) for clock in (0, 1)]
                rows.append([name, processes, *rates, small[2], large[2]])
    memory = [f"MB at {size:,} rows" for size in (few, 10 * few)]
    print(tabulate(rows, ["rows", "processes", "rows a second", "a processor second", *memory], floatfmt=",.0f"))
