"""How time grows with the size of the input: `python benchmarks/growth.py [matching] [training]`.

`matching` times the commands and rewards that compare texts with tables, on inputs that are large in one way each, and
fails if ten times the size costs more than twelve times the time. `training` runs an epoch of maximum likelihood and
one of IRL for a pointer-generator on WebNLG, and shows how well `--dry-run` foresees them.
"""

import contextlib
import gc
import io
import json
import logging
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import run
from tabulate import tabulate

from irltt.cli import main
from irltt.rewards import lexical
from irltt.sheets.sheet import read_examples
from irltt.tables.io.roles import read_roles

LIMIT, ROUNDS = 12, 5
COMMANDS = {
    "check": "check data.jsonl",
    "data stats": "data stats data.jsonl",
    "evaluate": "evaluate data.jsonl --predictions texts.txt --metrics parent",
}
REWARDS = ("Recall", "Precision", "Repetition", "Concision", "Bleu", "Parent", "Placement")
SIZES = (300, 3000)
RECIPE = {
    "model": "pointer-generator",
    "model_init_kwargs": {"hidden_size": 128},
    "data": {"train": "train", "validation": "dev", "max_validation": 64},
    "per_device_train_batch_size": 32,
    "per_device_eval_batch_size": 64,
    "max_completion_length": 64,
    "num_train_epochs": 1,
    "stages": {"mle": {}, "irl": {}},
}


def names(count: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return ["".join(rng.choices("bcdfghklmnprstvz", k=6)).title() for _ in range(count)]


def slots_and_names(size: int) -> tuple[list[dict], dict]:
    """The text has half of the values, which share a word, and as many names that the table lacks."""
    values = [f"Model {name}" for name in names(size)]
    text = " ".join(f"It has {own} and {other}." for own, other in zip(values[::2], names(size, 1), strict=False))
    return [{f"part {number}": value for number, value in enumerate(values)} | {"text": text}], {}


def references(size: int) -> tuple[list[dict], dict]:
    return [{"name": "Alva", "text": [f"Alva is a lamp by {name}." for name in names(size)]}], {}


def aliases(size: int) -> tuple[list[dict], dict]:
    """The text has every alias of the row's value, and every alias of another value."""
    own, others = names(size), names(size, 1)
    text = " ".join(f"It is {first} or {second}." for first, second in zip(own, others, strict=True))
    return [{"finish": "oak", "text": text}], {"finish": {"oak": own, "ash": others}}


def list_items(size: int) -> tuple[list[dict], dict]:
    items = names(size)
    return [{"stockists": ", ".join(items), "text": f"It is sold by {' and '.join(reversed(items))}."}], {}


def dots(size: int) -> tuple[list[dict], dict]:
    return [{"name": "Alva", "text": f"Alva{'.' * size}x"}], {}


INPUTS = {slots_and_names: 200, references: 300, aliases: 300, list_items: 400, dots: 10_000}


def write_input(make, size: int, folder: str) -> None:
    rows, phrases = make(size)
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path(folder, "aliases.yaml").write_text(json.dumps(phrases))
    Path(folder, "texts.txt").write_text(read_examples(rows)[0].references[0])


def use(way: str) -> None:
    if way in COMMANDS:
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            if main([*COMMANDS[way].split(), "--aliases", "aliases.yaml"]):
                raise RuntimeError(f"irltt {way} failed")
        return
    (example,) = read_examples("data.jsonl", read_roles(aliases="aliases.yaml"))
    for name in REWARDS:
        getattr(lexical, name)()(example.references[:1], tables=[example.table], references=[example.references])


def seconds(way: str, folder: str) -> float:
    gc.freeze()  # collections should not walk through the imported libraries
    with contextlib.chdir(folder):
        start = time.process_time()
        use(way)
        return time.process_time() - start


def least_seconds(way: str, folders: list[str]) -> list[float]:
    """The inputs take turns, each time in a forked process that has the libraries loaded and no input in its caches."""
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        rounds = [[pool.apply(seconds, (way, folder)) for folder in folders] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def matching() -> None:
    logging.disable()
    ways, rows, worst = [*COMMANDS, "rewards"], [], 0.0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_input(references, 1, ".")
        for way in ways:
            use(way)
        for make, size in INPUTS.items():
            write_input(make, size, "small")
            write_input(make, 10 * size, "large")
            pairs = [least_seconds(way, ["small", "large"]) for way in ways]
            worst = max(worst, *(large / small for small, large in pairs))
            cells = [f"{large / small:.1f} ({large:.2f} s)" for small, large in pairs]
            rows.append([make.__name__.replace("_", " "), f"{size:,} to {10 * size:,}", *cells])
    print(tabulate(rows, ["input", "size", *ways], "github"))
    if worst > LIMIT:
        sys.exit(f"Ten times the size took {worst:.1f} times the time, and the limit is {LIMIT}.")


def training() -> None:
    from speed.workloads import DATA  # brings in torch

    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            data = {"data_dir": str(DATA / "webnlg2017"), "data": RECIPE["data"] | {"max_train": size}}
            Path(folder, "recipe.yaml").write_text(json.dumps(RECIPE | data))
            print(f"\n{size:,} tables", flush=True)
            subprocess.run([sys.executable, "-m", "irltt", "train", "recipe.yaml", "--dry-run"], cwd=folder, check=True)
            seconds, megabytes = run("train recipe.yaml --output_dir run", folder)
            stages = json.loads(Path(folder, "run/results.json").read_text())["stages"]
            disk = sum(path.stat().st_size for path in Path(folder, "run").rglob("*") if path.is_file())
            each = ", ".join(f"{name} {stage['seconds']} s" for name, stage in stages.items())
            print(f"Measured: {seconds:.0f} s ({each}), {megabytes:.0f} MB, {disk / 1e6:.0f} MB on disk")


if __name__ == "__main__":
    parts = {"matching": matching, "training": training}
    for name in sys.argv[1:] or parts:
        parts[name]()
