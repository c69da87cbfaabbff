"""Write the files that README.md measures the recipes on: python recipes/own_data/sheets.py DATA_DIR FOLDER

DATA_DIR holds e2e/ (Novikova et al. 2017), viggo/ (Juraska et al. 2019), judged/wikidata.jsonl (Kasner and Dušek 2024)
and catalogues/luma.csv (Magento's sample data). Settings are chosen on the files that end in `_dev`.
"""

import csv
import random
import sys
from dataclasses import replace
from pathlib import Path

from more_itertools import unique_everseen

from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, write_text
from irltt.tables.example import Example

DESCRIBED, UNDESCRIBED = 25, 50
OUTDOOR = Path(__file__).parents[2] / "benchmarks" / "data"
DRAWN = {  # each file's source, and its number of rows without a description
    "venues_dev": ("e2e/devset.csv", UNDESCRIBED),
    "venues": ("e2e/testset_w_refs.csv", UNDESCRIBED),
    "games_dev": ("viggo/valid.jsonl", UNDESCRIBED),
    "games": ("viggo/test.jsonl", UNDESCRIBED),
    "many_venues": ("e2e/trainset.csv", 300),
}


def write_sheet(path: Path, examples: list[Example]) -> None:
    rows = [
        {slot["slot"]: slot["value"] for slot in e.table} | {"description": "".join(e.references)} for e in examples
    ]
    names = dict.fromkeys(name for row in rows for name in row if name != "description")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*names, "description"])
        writer.writeheader()
        writer.writerows(rows)


def write_outdoor(path: Path) -> None:
    """The outdoor shop's described products, and new ones whose cells are drawn from its checked products."""
    described, checked = (read_examples(OUTDOOR / f"outdoor_{name}.csv") for name in ("products", "checked"))
    rng, columns = random.Random(0), list(zip(*(each.table for each in checked), strict=True))
    tables = ([rng.choice(column) for column in columns] for _ in range(UNDESCRIBED))
    write_sheet(path, [*described, *(Example("", table) for table in tables)])


def with_few_descriptions(examples: list[Example]) -> list[Example]:
    return [replace(each, references=each.references[: number < DESCRIBED]) for number, each in enumerate(examples)]


def write_halves_of_luma(source: Path, folder: Path) -> None:
    products = list(read_examples(source, purpose="as written"))
    random.Random(0).shuffle(products)
    write_sheet(folder / "luma.csv", with_few_descriptions(products[: DESCRIBED + UNDESCRIBED]))
    write_sheet(folder / "luma_dev.csv", with_few_descriptions(products[DESCRIBED + UNDESCRIBED :]))


if __name__ == "__main__":
    data, folder = map(Path, sys.argv[1:])
    tables = unique_everseen(read_examples(data / "judged/wikidata.jsonl"), lambda each: repr(each.table))
    write_text(folder / "wikidata.jsonl", json_lines(replace(each, references=[]).to_dict() for each in tables))
    for name, (source, size) in DRAWN.items():
        drawn = random.Random(0).sample(read_examples(data / source), DESCRIBED + size)
        write_sheet(folder / f"{name}.csv", with_few_descriptions(drawn))
    write_halves_of_luma(data / "catalogues/luma.csv", folder)
    write_outdoor(folder / "outdoor.csv")
