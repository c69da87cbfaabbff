import random

import pytest
from helpers import table

from irltt.faithfulness.checks import Check, Finding, check_text, find_faults
from irltt.sheets.sheet import read_examples
from irltt.tables.io.roles import read_roles


def words_of(kind, slots, text):
    return [each.words for each in find_faults(slots, text) if each.kind == kind]


def test_each_finding_names_its_column_and_shows_its_words():
    slots, text = table(material="glass", price="£47.50", handmade="yes"), "It is glass glass from Oslo, at $47.50."
    result = check_text(slots, text, cut_off=True).to_dict()
    findings = result.pop("findings")
    assert result == {
        "text": text,
        "missing": ["£47.50", "handmade: yes"],
        "unsupported": ["Oslo", "$47.50"],
        "problems": ["cut_off", "stutter"],
    }
    messages = ["price: £47.50", "handmade: yes", '"Oslo"', '"$47.50" (price is £47.50)', "cut_off"]
    assert [each.pop("message") for each in findings] == [*messages, 'stutter: "glass glass"']
    assert findings[3] == {
        "kind": "unsupported",
        "column": "price",
        "value": "£47.50",
        "words": "$47.50",
        "start": 32,
        "end": 38,
    }


def test_a_contrary_alias_names_its_column_and_a_subject_has_none():
    roles = read_roles(aliases={"price": {"low": ["cheap"], "high": ["dear"]}})
    (example,) = read_examples([[{"subject": "Alva", "slot": "price", "value": "low"}]], roles)
    messages = [each.message for each in find_faults(example.table, "It is dear.")]
    assert messages == ["Alva", "price: low", '"dear" (price is low)']


def test_a_misplaced_value_is_listed_as_missing_and_a_doubtful_sentence_nowhere():
    findings = [Finding("misplaced", "colour", "opal"), Finding("doubtful", words="It flies.", start=0, end=9)]
    assert Check("", tuple(findings)).missing == ["opal"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Bo is a poet. He died in St. Ives. He died in St. Ives.", "He died in St. Ives"),
        ("Bo is of the the the", "the the the"),
        ("東京は美しい美しい美しい町です", "美しい美しい美しい"),
    ],
)
def test_a_loop_shows_its_words_and_is_not_also_a_stutter(text, words):
    slots = table(place="St. Ives", city="東京")
    assert (words_of("loops", slots, text), words_of("stutter", slots, text)) == ([words], [])


@pytest.mark.parametrize(
    ("text", "stutters"),
    [
        ("It is in cream glass glass.", ["glass glass"]),
        ("The the mug is made of made of oak.", ["The the", "made of made of"]),
        ("It is 1.5 kg 1.5 kg and £4 £4.", ["1.5 kg 1.5 kg", "£4 £4"]),
        ("It is from Bora Bora and New York New York.", []),
        ("It is the Aria lamp lamp.", []),
        ("It is glass, glass and more glass.\nGlass\nglass", []),
        ("She had had a very very old one, and that that was all.", []),
        ("It is 4 x 4 x 4 and 10 in in length, again and again and again.", []),
        ("Will will come.", []),
    ],
)
def test_stutters(text, stutters):
    slots = table(name="Aria lamp", kind="lamp", material="glass", origin=["Bora Bora Island", "New York, New York"])
    assert words_of("stutter", slots, text) == stutters


def test_any_doubled_phrase_is_found_where_it_is():
    rng = random.Random(0)
    for _ in range(200):
        words = rng.sample("oak tray with wide rim for café hand-cut it's 1.5 the of".split(), 8)
        start, length = rng.randrange(5), rng.randint(1, 4)
        phrase = words[start : start + length]
        assert words_of("stutter", table(x="oak"), " ".join(words)) == []
        text = " ".join(words[:start] + phrase + words[start:])
        assert words_of("stutter", table(x="oak"), text) == [" ".join(phrase * 2)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Meet Elin. Introducing Elin. Say hello to the Elin bowl. Discover Elin. New • Behold Elin.", []),
        ("Quieter evenings call for Elin.", []),
        ("Brightness is low. Trade enquiries are welcome.", []),
        ("Inverness is far.", ["Inverness"]),
        ("Meet Bob.", ["Bob"]),
    ],
)
def test_an_invitation_is_no_part_of_a_name(text, names):
    assert words_of("unsupported", table(name="Elin"), text) == names


def test_a_shops_wrong_answers_and_units_are_caught_and_its_sound_texts_pass(data):
    examples = read_examples(data / "shop/checked.csv")
    blamed = {
        example.id: [each.column for each in find_faults(example.table, example.references[0]) if each.words]
        for example in examples
    }
    assert {id: columns for id, columns in blamed.items() if columns} == {
        **dict.fromkeys(["yesno0", "yesno1", "yesno2", "yesno3"], ["dishwasher_safe"]),
        **{"swap6": ["size", "price"], "unit12": ["size"], "unit13": ["weight"], "unit14": ["price"]},
    }
    sound = (example for example in examples if example.id.startswith("ok"))
    assert [find_faults(example.table, example.references[0]) for example in sound] == [[]] * 15
