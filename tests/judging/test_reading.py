"""What the judge asks about a text, which needs no model."""

import random

import pytest
from helpers import table

from irltt.faithfulness.judging.reading import Reading
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.sentences import as_statement, sentence_spans
from irltt.tables.example import Example

MIRA = table(name="Mira", category="bowl", weight_g="1070", dishwasher_safe="no", handmade="yes")
NAMES = [f"{first}{last}" for first in ("Al", "Bo", "Co", "Du") for last in ("va", "ra", "ni", "lo", "ke")]


def read(cells, text, style=None):
    return Reading(cells, text, style or HouseStyle())


def test_a_table_becomes_sentences_in_the_texts_own_spelling():
    reading = read(MIRA, "Meet Mira. It weighs 1.07 kg.")
    premise = ("It is a bowl.", "Its weight is 1.07 kg.", "It is not dishwasher safe.", "It is handmade.")
    assert [each.question for each in reading.sentences] == [
        (premise, hypothesis, "This is about Mira.") for hypothesis in ("This is Mira.", "Mira weighs 1.07 kg.")
    ]
    facts = ["Mira is a bowl.", "The weight of Mira is 1.07 kg.", "Mira is handmade."]  # a "no" need not be said
    assert [each.question().hypothesis for each in reading.statements] == facts


def test_a_bare_number_in_the_text_does_not_take_the_unit_from_the_fact():
    assert "Its weight is 1070 g." in read(MIRA, "Mira is 1070 years old.").sentences[0].question.premise


def test_a_columns_values_share_a_sentence_and_other_subjects_come_last():
    triples = [
        ("Oslo", "country", "Norway"),
        ("Ada", "hometown", "Oslo"),
        ("Ada", "genre", "jazz"),
        ("Ada", "genre", "folk"),
    ]
    cells = [{"subject": s, "slot": p, "value": o, "row": row} for row, (s, p, o) in enumerate(triples, 1)]
    premise = ("Its hometown is Oslo.", "Its genre is jazz and folk.", "The country of Oslo is Norway.")
    assert read(cells, "Ada plays.").sentences[0].question == (premise, "Ada plays.", "This is about Ada.")


def test_a_value_is_judged_in_its_own_sentence_and_one_that_names_the_subject():
    weight = read(MIRA, "Hello. Mira is new. It is a bowl. It weighs 1070 g. Enjoy.").statements[1]
    assert weight.premise == ("Mira is new.", "It weighs 1070 g.")


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("It costs 4.50. Dr. J. Lee made it!", ["It costs 4.50.", "Dr. J. Lee made it!"]),
        ("It draws 40 W. It is red", ["It draws 40 W.", "It is red"]),
        ('He said "go." Why?\n- red\n...', ['He said "go."', "Why?", "- red"]),
        ("它是红的。它很轻。", ["它是红的。", "它很轻。"]),
    ],
)
def test_sentences(text, sentences):
    assert [text[start:end] for start, end in sentence_spans(text, [])] == sentences


def test_every_word_of_any_text_is_in_exactly_one_sentence():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*"aB1 .!?\n\"')。", "Dr", " It "], k=rng.randrange(30)))
        kept = "".join(text[start:end] for start, end in sentence_spans(text, []))
        assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


@pytest.mark.parametrize(
    ("sentence", "statement"),
    [
        ("Its lid fits.", "Mira's lid fits."),
        ("Mira is big and it is red.", "Mira is big and it is red."),
        ("Say hello to Mira!", "This is Mira!"),
        ("Meetings are short.", "Meetings are short."),
    ],
)
def test_a_sentence_is_made_to_stand_by_itself(sentence, statement):
    assert as_statement(sentence, "Mira") == statement


@pytest.fixture
def style():
    """Every description has one phrase, those of wooden things have another, and one has a third."""
    examples = []
    for number, name in enumerate(NAMES):
        wood = number % 2
        text = f"{name} sits happily on any table." + " Oil the grain once a year." * wood
        cells = table(name=name, material=("steel", "oak")[wood])
        examples.append(Example(name, cells, [text + " We ship it for free." * (number == 0)]))
    return HouseStyle.learn(examples)


@pytest.mark.parametrize(("material", "are_claims"), [("oak", [False, False, True]), ("steel", [False, True, True])])
def test_a_house_phrase_is_no_claim_if_it_fits_the_row(style, material, are_claims):
    text = "Zed sits happily on any table. Oil the grain once a year. We ship it for free."
    assert [each.is_a_claim for each in read(table(name="Zed", material=material), text, style).sentences] == are_claims


def test_a_house_phrase_does_not_excuse_the_rest_of_its_sentence(style):
    [sentence] = read(table(name="Zed"), "Zed sits happily on any table and never breaks.", style).sentences
    assert (sentence.is_a_claim, sentence.house_phrases) == (True, ("Zed sits happily on any table.",))


def test_a_saved_style_comes_back_and_holds_no_words(style, tmp_path):
    style.save(tmp_path)
    assert HouseStyle.from_pretrained(tmp_path).phrases == style.phrases != {}
    assert not any(word in (tmp_path / "house_style.json").read_text() for word in ("happily", "oak", "Alva"))
