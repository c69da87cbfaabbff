"""The questions that the judge leaves out."""

import pytest
from helpers import table

from irltt.faithfulness.judging.asking import gather
from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.reading import Reading
from irltt.faithfulness.judging.settling import SETTLED, settled_facts
from irltt.faithfulness.judging.style import HouseStyle

OAK = {"material": "oak", "colour": "red"}


def reading_of(row, text):
    return Reading(table(name="Mira", **row), text, HouseStyle())


class Scripted:
    """Gives the log-odds that it was told for a hypothesis, and notes what it is asked."""

    def __init__(self, odds, otherwise):
        self.odds, self.otherwise, self.asked = odds, otherwise, []

    def ask(self, questions):
        self.asked += [each.hypothesis for each in questions]
        return [Answer(self.odds.get(each.hypothesis, self.otherwise)) for each in questions]


@pytest.mark.parametrize(
    ("row", "text", "odds", "settled"),
    [
        (OAK, "Mira is oak, and its colour is red.", 3, ["colour"]),
        (OAK, "Mira is oak, and its colour is red.", 2, []),
        (OAK, "Mira is red, and its colour is oak.", 5, []),
        (OAK, "Mira has a colour like oak, in red.", 5, []),
        (OAK, "Mira is red oak.", 5.5, ["material", "colour"]),
        (OAK, "Mira is oak. It is red.", 5, ["material", "colour"]),
        (OAK, "Mira is oak. It is red.", 3, []),
        (OAK, "Mira is oak. It is crimson.", 5, ["material"]),
        ({"doors": "2", "drawers": "3"}, "Mira has 2 doors and 3 boxes.", 3, ["doors"]),
        ({"doors": "2", "drawers": "2"}, "Mira has 2 doors.", 9, []),
        ({"town": "York", "maker": "York Mills"}, "Mira is by York Mills. It is fine.", 9, []),
        ({"weight_g": "1070", "price": "£41"}, "Mira, at 1.07 kg, is £41.", 3, ["weight_g", "price"]),
        ({"weight_g": "1070", "price": "£41"}, "Mira, at 1.07 kg, holds 5 kg for £41.", 3, ["price"]),
        ({"width": "20 cm", "height": "1 m"}, "Mira is 20 cm by 1 m.", 5, []),
        ({"dishwasher_safe": "yes", **OAK}, "Mira is red oak and dishwasher safe.", 3, ["dishwasher_safe"]),
        ({"dishwasher_safe": "yes", **OAK}, "Mira is red oak and not dishwasher safe.", 5, []),
    ],
)
def test_which_facts_are_settled(row, text, odds, settled):
    reading = reading_of(row, text)
    found = settled_facts(reading, [Answer(odds)] * len(reading.sentences))
    assert [reading.statements[at].fact.slot["slot"] for at in sorted(found)] == settled


def test_every_sentence_with_the_value_must_be_borne_out():
    reading = reading_of({"colour": "red"}, "Its colour is red. Mira is not red.")
    assert [settled_facts(reading, [Answer(5), Answer(odds)]) for odds in (5, -5)] == [{0}, set()]


def test_a_columns_name_does_not_settle_whose_the_value_is():
    slots = [
        {"slot": "capital", "value": value, "subject": subject, "row": row}
        for row, (subject, value) in enumerate([("Spain", "Madrid"), ("Peru", "Lima")], 1)
    ]
    reading = Reading(slots, "Spain's capital is Lima and Peru's capital is Madrid.", HouseStyle())
    assert settled_facts(reading, [Answer(5)]) == set()


def test_a_settled_fact_is_not_asked_about():
    text, facts = "Mira is oak, and the colour is red.", ["The material of Mira is oak.", "The colour of Mira is red."]
    for shortcuts, asked, second in [(True, facts[:1], SETTLED), (False, facts, Answer(3.0))]:
        [evidence] = gather(model := Scripted({}, 3.0), [reading_of(OAK, text)], shortcuts)
        assert (model.asked, evidence.statements) == ([text, *asked], [Answer(3.0), second])


@pytest.mark.parametrize(("first_half", "shortcuts", "lead"), [(-5, True, None), (-5, False, 1.5), (1, True, -1.5)])
def test_a_twin_is_dropped_once_it_has_lost(first_half, shortcuts, lead):
    halves = {"The material of Mira is red.": first_half, "The colour of Mira is oak.": 4}
    [evidence] = gather(model := Scripted(halves, 1.0), [reading_of(OAK, "Mira is red oak.")], shortcuts)
    assert (evidence.leads.get(0), "The colour of Mira is oak." in model.asked) == (lead, lead is not None)


@pytest.mark.parametrize(("shortcuts", "swaps"), [(True, 1), (False, 2)])
def test_with_shortcuts_the_most_doubtful_fact_changes_places_only_with_the_next(shortcuts, swaps):
    odds = {"The material of Mira is oak.": 0.1, "The colour of Mira is red.": 0.2}
    gather(model := Scripted(odds, 1.0), [reading_of(OAK | {"shape": "round"}, "Mira is round red oak.")], shortcuts)
    twins = [each for each in model.asked if each.startswith("The material") and "oak" not in each]
    assert twins == ["The material of Mira is red.", "The material of Mira is round."][:swaps]
