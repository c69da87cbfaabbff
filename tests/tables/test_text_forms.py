import pytest
from helpers import table

from irltt.faithfulness.matching import recall, strict_recall
from irltt.prepare.stats import describe
from irltt.prepare.synthetic import synthetic_towns
from irltt.tables.linearize import linearize


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("0", "born in 2004", False),
        ("0", "in 2004 he lost 0–4", True),
        ("5", "rated 4.5 of 1,500", False),
        ("4", "rated 4.5", False),
        ("5", "He scored 5.", True),
        ("Ada", "Adam", False),
        ("Ada", "Ada's notes", True),
        ("Ada", "ada", False),
        ("Ada Lovelace", "Ada\n Lovelace", True),
        ("Ada Lovelace", "Ada King Lovelace", False),
        ("Zo", "Zoe\u0308", False),
        ("C++ (1985)", "in C++ (1985), too", True),
        ("£20", "under £200", False),
    ],
)
def test_strict_recall_finds_a_value_whole_and_on_word_boundaries(value, text, found):
    assert strict_recall(table(x=value), text) == found


def test_recall_counts_a_repeated_value_once():
    assert recall(table(born="Oslo", died="Oslo", name="Bo"), "in Oslo") == 0.5


def test_the_linearisation_is_fixed():
    """Saved models depend on it: another format needs another version."""
    slots = [
        {"slot": "Name_ID", "value": "Ada\nL.", "row": 1},
        {"slot": "team", "value": "Rovers", "row": 2},
        {"slot": "founded", "value": "1900", "row": 2, "subject": "Rovers"},
    ]
    assert linearize(slots) == "name id: Ada L. | team: Rovers; Rovers > founded: 1900"
    assert linearize(table(a="1 | b: 2")) == 'a: "1 | b: 2"' != linearize(table(a="1", b="2"))
    camel = table(birthPlace="Oslo", ISBN_number="1", elevationAboveSea_m="2")
    assert linearize(camel) == "birth place: Oslo | isbn number: 1 | elevation above sea m: 2"
    assert linearize(camel, 1) == "birthplace: Oslo | isbn number: 1 | elevationabovesea m: 2"


def test_the_synthetic_corpus_is_seeded_and_its_references_are_complete():
    assert synthetic_towns(50) == synthetic_towns(50) != synthetic_towns(50, seed=1)
    assert describe(synthetic_towns(50))["recall"] == 1
