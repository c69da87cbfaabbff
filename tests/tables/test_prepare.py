import json
import random

import pytest
from helpers import table, towns

from irltt.prepare.split import split
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines
from irltt.tables.example import Example

SHARES = {"test": 0.1, "validation": 0.1}


@pytest.mark.parametrize("seed", range(10))
def test_no_table_reference_or_group_is_on_two_sides(seed):
    rng = random.Random(seed)
    examples = [
        Example(
            str(i),
            table(**dict(rng.sample([("name", f"N{(n := rng.randrange(600))}"), ("maker", f"M{n // 2}")], 2))),
            [f"Text {rng.randrange(900)}"],
        )
        for i in range(200)
    ]
    parts = split(examples, SHARES, seed, group_by="Maker")
    assert {name: len(part) for name, part in parts.items()} == {"train": 160, "test": 20, "validation": 20}
    for key in (lambda e: e.column("name"), lambda e: e.column("maker"), lambda e: e.references[0]):
        assert sum(len(set(map(key, part))) for part in parts.values()) == len(set(map(key, examples)))
    assert parts == split(examples, SHARES, seed, "maker") != split(examples, SHARES, seed + 1, "maker")


def test_tables_without_references_stay_in_training():
    examples = towns(20)
    for example in examples[10:]:
        example.references = []
    parts = split(examples, SHARES, 0)
    assert [len(example.references) for example in parts["test"] + parts["validation"]] == [1, 1]


def test_the_papers_own_data_passes_its_filter(cli, data, tmp_path):
    report = json.loads(cli("data", "prepare", data / "wikiperson/valid_P.pkl", "--output", tmp_path, "--json")[1])
    assert [count["tables"] for count in report["dropped"].values()] == [0, 0, 0]
    assert [len(read_examples(tmp_path / f"{name}.jsonl")) for name in report["splits"]] == [369, 46, 46]
    assert "add --overwrite" in cli("data", "prepare", data / "wikiperson/valid_P.pkl", "--output", tmp_path)[2]


@pytest.mark.parametrize("ner", ["dslim/bert-base-NER", "none"])
def test_each_test_of_the_filter_counts_what_it_drops(cli, tmp_path, ner):
    def row(name, category, *texts, **cells):
        return {"table": {"name": name, **cells}, "references": texts, "category": category}

    rows = [
        row(name, kind, f"{name} lives in Oslo.", home="Oslo")
        for name, kind in [("Ada", "a/b"), ("Eve", "a/b"), ("Tom", "c")]
    ]
    rows += [row("Bob", "c", "Bob."), row("Dan", "c", "Dan lives.", "Dan lives in Rome.", home="Rome")]
    rows += [row("Joe", "c", "Joe left Rome for Paris, London and Berlin.", home="Rome")]
    (tmp_path / "a.jsonl").write_text(json_lines(rows))
    words = ["data", "prepare", tmp_path / "a.jsonl", "--output", tmp_path / "out", "--ner", ner]
    assert "drops every table (6 by --min-slot-types" in cli(*words)[2]
    dropped = json.loads(cli(*words, "--min-slot-types", 2, "--by-category", "--json")[1])["dropped"]
    assert {name: tuple(count.values()) for name, count in dropped.items()} == {
        "slot_types": (1, 1),
        "recall": (0, 1),
        "precision": (1, 1),
    }
    assert sum(len(read_examples(path)) for path in (tmp_path / "out/categories/a_b").iterdir()) == 2


def test_stats_tell_which_references_are_unfit(cli, tmp_path):
    (tmp_path / "a.csv").write_text(
        "name,size,text\nAda,5,Ada is 5. She is from Oslo.\nBo,6,Bo is here.\nBo,6,Bo is here.\n"
    )
    stats = json.loads(cli("data", "stats", tmp_path / "a.csv", "--json")[1])
    assert stats["recall_per_column"] == pytest.approx({"size": 1 / 3, "name": 1})
    assert (stats["duplicate_tables"], stats["duplicate_references"], stats["slots_per_sentence"]) == (1, 1, 1.5)
    assert stats["precision"] == pytest.approx(8 / 9)
    assert len(stats["warnings"]) == 3
    assert "often leave out 'size'" in cli("data", "stats", tmp_path / "a.csv")[1]
