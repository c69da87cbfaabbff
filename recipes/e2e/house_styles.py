"""The experiment's house styles, their demonstrations among E2E's references, and how often a model keeps to one."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from house_rewards import name_first, sentences, words

from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import recall
from irltt.faithfulness.padding import concision
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, read_json, write_json, write_text
from irltt.tables.example import Example, Table
from irltt.tables.io.roles import read_roles

# Each style tests a text's sentences, its words, and whether it opens with the name. All mention every value.
STYLES: dict[str, Callable[[int, int, bool], bool]] = {
    "terse": lambda sentences, words, is_name_first: sentences == 1 and is_name_first,
    "long": lambda sentences, words, is_name_first: sentences > 1 and not is_name_first,
    "inverted": lambda sentences, words, is_name_first: sentences == 1 and not is_name_first,
    "plain": lambda sentences, words, is_name_first: sentences > 1 and is_name_first,
    "two_sentences": lambda sentences, words, is_name_first: sentences == 2,
    "three_sentences": lambda sentences, words, is_name_first: sentences == 3,
    "some_thirty_words": lambda sentences, words, is_name_first: 28 <= words <= 34,
}
DEMONSTRATIONS = 64


def is_in_style(style: str, table: Table, text: str) -> bool:
    traits = sentences([text])[0], words([text])[0], name_first([text], [table])[0]
    return STYLES[style](*traits) and recall(table, text) == 1


@cache
def read(path: Path) -> list[Example]:
    return read_examples(path, read_roles(aliases=Path(__file__).with_name("aliases.yaml")))


def training_tables(data_dir: Path, style: str, seed: int, undescribed: int) -> list[Example]:
    """Draw 64 tables that have a reference in the style, with only that one, and further tables with none."""
    examples, described, others = read(data_dir / "trainset.csv"), [], []
    for example in random.Random(seed).sample(examples, len(examples)):
        wanted = example.references if len(described) < DEMONSTRATIONS else []
        own = [text for text in wanted if is_in_style(style, example.table, text)]
        (described if own else others).append(replace(example, references=own[:1]))
    return described + others[:undescribed]


def held_out_tables(data_dir: Path, style: str) -> list[Example]:
    """Every other table of the development set, with those of its references that are in the style."""
    return [
        replace(example, references=[text for text in example.references if is_in_style(style, example.table, text)])
        for example in read(data_dir / "devset.csv")[::2]
    ]


def figures(style: str, examples: list[Example], texts: list[str], folder: Path) -> dict[str, Any]:
    """Measure the texts, and leave them in `folder` to be read."""
    write_text(folder / "texts.jsonl", json_lines({"text": text} for text in texts))
    pairs = [(example.table, text) for example, text in zip(examples, texts, strict=True)]
    return {
        "share": fmean(is_in_style(style, *pair) for pair in pairs),
        "faultless": fmean(is_in_style(style, *pair) and concision(*pair) == precision(*pair) == 1 for pair in pairs),
        "recall": fmean(recall(*pair) for pair in pairs),
        "words": fmean(words(texts)),
    }


def result_of(path: Path, style: str, name: str, seed: int, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return a run's result from the file at `path`. If it is not there yet, call `run` and add it."""
    results = read_json(path) if path.exists() else {}
    by_seed = results.setdefault(style, {}).setdefault(name, {})
    if str(seed) not in by_seed:
        by_seed[str(seed)] = run()
        write_json(path, results)
    print(f"{style}, seed {seed}, {name}: {by_seed[str(seed)]['share']:.2f} of the texts are in the style", flush=True)
    return by_seed[str(seed)]
