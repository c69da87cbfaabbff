"""The texts that people have judged, in two parts that share no table."""

import json
import random
from pathlib import Path

from more_itertools import map_reduce

from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example

PARTS = ("development", "report")
SYSTEMS = 8  # of the 16 that described each table of WebNLG 2020


def table_of(example: Example) -> int:
    return int(example.id.partition("-")[0])


def part_of(path: Path, part: str) -> list[Example]:
    """Take the texts of every other table."""
    examples = read_examples(path)
    own = set(sorted(set(map(table_of, examples)))[PARTS.index(part) :: 2])
    return [example for example in examples if table_of(example) in own]


def wikidata(data: Path, part: str) -> list[Example]:
    return part_of(data / "judged/wikidata.jsonl", part)


def webnlg(data: Path, part: str) -> list[Example]:
    """A random half of each table's texts, with all their ratings."""
    lines = (data / "judged/webnlg2020_ratings.jsonl").read_bytes().splitlines()
    ratings = {row["id"]: row for row in map(json.loads, lines)}
    tables = map_reduce(part_of(data / "judged/webnlg2020.jsonl", part), table_of)
    drawn = [example for number, own in tables.items() for example in random.Random(number).sample(own, SYSTEMS)]
    for example in drawn:
        example.extra |= ratings[example.id]
    return drawn


def is_good(example: Example) -> bool:
    return example.extra["overall"] > 0.25


def is_clumsy(example: Example) -> bool:
    return (example.extra["fluency"] + example.extra["structure"]) / 2 < -0.5


def is_accepted(example: Example) -> bool:
    """People marked no error in it or, for WebNLG, rated it neither as clumsy nor well below the mean."""
    if "faulty" in example.extra:
        return not example.extra["faulty"]
    return example.extra["overall"] > -0.25 and not is_clumsy(example)
