import datetime
import itertools
import random
from types import SimpleNamespace

import pytest
from faithfulness import references
from helpers import findings, table

from irltt import load_tables
from irltt.faithfulness.claims import precision, unsupported_claims
from irltt.faithfulness.matching import missing_values, recall
from irltt.faithfulness.repeats import loops
from irltt.sheets.sheet import read_examples
from irltt.tables.io.roles import read_roles


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("Gdańsk", "in GDANSK", True),
        ("Ørjan", "Orjan's", True),
        ("Aarhus_Airport", "at Aarhus airport", True),
        ("1932-03-15", "on March 15th, 1932", True),
        ("1932-03-15", "on March 16th, 1932", False),
        ("1932-03-15", "in March 1932", False),
        ("1932", "on 15 March 1932", True),
        ("15", "on 15 March 1932", False),
        ("01/02/2024", "2 January 2024", True),
        ("01/02/2024", "1 February 2024", True),
        ("1,000", "1000.0 m", True),
        ("1.5 million", "1,500,000", True),
        ("1.086E+08", "108.6 million", True),
        ("2E4", "20000", False),
        ("12,50", "€12.5", True),
        ("5", "five of them", True),
        ("5", "5kg", True),
        ("5", "at -5 degrees", False),
        ("0", "in 2004", False),
        ("007", "7", False),
        ("4", "4.5", False),
        ("C++", "in C", False),
        ("A.C. Milan", "AC Milan", True),
        ("Black & Decker", "Black and Decker", True),
        ("Goalkeeper (football)", "a goalkeeper", True),
        ("red, green, blue", "blue, green or red", True),
        ("red, green, blue", "red", False),
        ("★", "a ★ here", True),
        ("東京", "彼は東京に住む", True),
        ("Ada", "Adam", False),
        ("60", "40x60 cm", True),
        ("89.00", "EUR89", True),
        ("380", "an A380", False),
        ("A", "A lamp. A fine one, a gem.", False),
        ("A", "It is grade A.", True),
        ("US", "a lamp for us", False),
        ("US", "made in the U.S. today", True),
    ],
)
def test_spellings(value, text, found):
    assert missing_values(table(x=value), text) == ([] if found else [value])


def test_any_usual_spelling_of_a_date_or_number_matches_any_other_and_no_neighbour():
    rng = random.Random(0)
    dates = [
        "{:%Y-%m-%d}",
        "{0.day} {0:%B %Y}",
        "{0:%B} {0.day}th, {0.year}",
        "{0:%b}. {0.day} {0.year}",
        "the {0.day}th of {0:%B, %Y}",
        "{:%d.%m.%Y}",
    ]
    for _ in range(300):
        day, number = (
            datetime.date(1700, 1, 1) + datetime.timedelta(rng.randrange(120_000)),
            rng.randrange(10 ** rng.randint(1, 9)),
        )
        cases = [(dates, day, day + datetime.timedelta(1)), (["{}", "{:,}", "{}.0", "{:,.2f}"], number, number + 1)]
        for forms, value, neighbour in cases:
            slots, sentence = table(x=rng.choice(forms).format(value)), f"It was {rng.choice(forms)}, they say."
            assert (recall(slots, sentence.format(value)), precision(slots, sentence.format(value))) == (1, 1)
            assert (recall(slots, sentence.format(neighbour)), precision(slots, sentence.format(neighbour))) == (0, 0)


def test_a_text_made_of_the_values_is_faithful_whatever_they_hold():
    rng = random.Random(0)
    pieces = [
        "Ab",
        "é",
        "İ",
        "ß",
        "May",
        "1",
        "2,5",
        "2020",
        ".",
        "-",
        "(",
        ")",
        "_",
        "+",
        "'s",
        "²",
        "٣",
        "東",
        " ",
        " ",
    ]
    for _ in range(1000):
        values = ["x" + "".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(3)]
        slots = table(**{f"s{i}": value for i, value in enumerate(values)})
        text = " with " + " with ".join(slot["value"] for slot in slots)
        assert (missing_values(slots, text), unsupported_claims(slots, text)) == ([], [])


def test_an_alias_counts_unless_it_is_part_of_a_contrary_one():
    aliases = {"familyFriendly": {"yes": ["family friendly"], "no": ["not family friendly", "adults only"]}}
    rows = load_tables([{"familyFriendly": "yes"}, {"familyFriendly": "no"}], aliases=aliases)
    yes, no = (example.table for example in read_examples(rows))
    assert (recall(yes, "A family-friendly pub."), recall(no, "A family-friendly pub.")) == (1, 0)
    assert (recall(yes, "It is not family friendly."), recall(no, "It is not family friendly.")) == (0, 1)


@pytest.mark.parametrize(
    ("text", "unsupported"),
    [
        ("Ada Lovelace, an Italian from the US, was born in December 1815.", []),
        ("Made for poets. Visitors come often. Lovelace is here.", []),
        ("Ada King was born in London on 10 December 1816, aged 3.", ["Ada King", "London", "10 December 1816", "3"]),
        ("Byron was her father.", ["Byron"]),
        ("She had 10 sons.", ["10"]),
        ("She is one of twelve.", ["twelve"]),
    ],
)
def test_unsupported_names_dates_and_numbers(text, unsupported):
    assert (
        unsupported_claims(table(name="Ada Lovelace", born="1815-12-10", lived=["Italy", "United States"]), text)
        == unsupported
    )


def test_repeating_a_supported_value_does_not_raise_precision():
    assert precision(table(name="Ada"), "It is Ada, Ada, Ada and Bo.") == 0.5


def test_loops_and_empty_texts_are_named():
    name = "Royal Academy of Music and Drama of Scotland"
    assert not loops(table(name=name), f"{name} is old. {name} is big. {name} has a hall.")
    assert loops(table(name="Bo"), "Bo is a poet. He died in Oslo. He died in Oslo.")
    assert loops(table(name="Bo"), "Bo is of the the the")
    assert findings(table(name="Bo"), " ", cut_off=True) == {
        "missing": ["Bo"],
        "unsupported": [],
        "problems": ["empty", "cut_off"],
    }


def test_webnlgs_faithful_references_pass_and_swapped_values_do_not(data):
    figures = references(None, SimpleNamespace(data=data))
    assert figures["recall"] >= 0.88
    assert figures["precision"] >= 0.95
    assert figures["with_anything_unsupported"] <= 0.25
    assert figures["borrowed_values_unsupported"] >= 0.9


@pytest.mark.parametrize(
    ("kids", "text", "unsupported"),
    [
        ("no", "It is not family friendly.", []),
        ("no", "It is a family-friendly pub. It is not family friendly.", ["family-friendly"]),
        ("yes", "It is family friendly, and not family friendly.", ["not family friendly"]),
        ("yes", "It is family friendly, and has a high rating.", []),
    ],
)
def test_a_phrase_for_another_value_is_unsupported_unless_another_slot_has_it(kids, text, unsupported):
    aliases = {
        "kids": {"yes": ["family friendly"], "no": ["not family friendly"]},
        "price": {"low": ["cheap"], "dear": ["high"]},
    }
    (example,) = read_examples([{"kids": kids, "price": "low", "rating": "high"}], read_roles(aliases=aliases))
    assert unsupported_claims(example.table, text) == unsupported


@pytest.mark.parametrize("mark", "-/.")
def test_three_numbers_that_are_no_date_are_read_as_numbers(mark):
    for first, second in itertools.product((1, 12, 13, 20, 31), repeat=2):
        code = mark.join(map(str, (first, second, 1927)))
        assert recall(table(code=code), f"Its code is {code}.") == 1
        assert recall(table(code=code), f"Its code is {code.replace('1927', '1928')}.") == 0
        is_a_date = min(first, second) <= 12
        assert recall(table(code=code), f"It is from {first} December 1927.") == (is_a_date and second == 12)
