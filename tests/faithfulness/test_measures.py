import random
import subprocess
import sys

import pytest
from helpers import findings, table

from irltt.faithfulness.checks import find_faults
from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import mentions, recall
from irltt.faithfulness.typed import is_measure, spoken, units


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("weight_g", "1070", "1.07 kg"),
        ("weight_g", "1070", "1,070 grams"),
        ("Weight (kg)", "1.07", "1070g"),
        ("weight_g", "1070", "1070"),
        ("weight", "1.8 kg", "4 pounds"),
        ("heightCm", "27", "10.6 inches"),
        ("size in inches", "27", '27"'),
        ("size", "15 cm", "15 centimetres"),
        ("size", "40 x 60 cm", "400x600 mm"),
        ("height", "178 cm", "5 ft 10 in"),
        ("length", "17068.8 (millimetres)", "17.07 metres"),
        ("runtime_min", "90", "1 hour and 30 minutes"),
        ("oven", "180 °C", "356 degrees Fahrenheit"),
        ("temp_c", "-40", "-40°F"),
        ("area_sq_ft", "1076", "100 m²"),
        ("volume", "350 ml", "11.8 fl. oz"),
        ("storage", "1024 GB", "1 TB"),
        ("discount %", "20", "20 per cent"),
        ("fat (g per 100 g)", "5", "five grams"),
        ("weight_g", "500", "half a kilo"),
        ("weight_g", "1250", "1 kg 250 g"),
        ("weight_lb", "2.5", "2½ lb"),
        ("drive", "1/2 in", "0.5 inches"),
        ("warranty_months", "12", "a year"),
        ("battery_hours", "45", "forty-five hours"),
        ("torque", "60 Nm", "60 newton-metres"),
        ("brightness_lm", "800", "800 lumens"),
        ("price", "$19.99", "19 dollars and 99 cents"),
        ("price", "£41.50", "forty-one pounds fifty"),
        ("price", "£120", "one hundred and twenty pounds"),
        ("cable_length_m", "1.5", "a metre and a half"),
        ("size", "750ml", "three-quarters of a litre"),
        ("temperature_c", "-5", "minus five degrees"),
        ("pieces", "6", "half a dozen"),
        ("price", "£17.95", "17.95 pounds"),
        ("price", "£56.00", "GBP 56"),
        ("price (GBP)", "0.99", "99p"),
        ("price_cad", "20", "$20 CAD"),
        ("price", "12,50 €", "€12.50"),
        ("price", "£20-25", "20 to 25 pounds"),
        ("sales (million USD)", "2.4", "$2.4M"),
    ],
)
def test_the_same_amount_in_other_words_is_a_mention(name, value, words):
    slots, text = table(**{name: value}), f"It has {words}, they say."
    assert [text[slice(*span)] for span in mentions(slots, text)[0].spans] == [words]
    assert find_faults(slots, text) == []


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("weight_g", "1070", "1070 kg"),
        ("size", "27 cm", "27 inches"),
        ("size", "27 cm", "27 in"),
        ("size", "40 x 60 cm", "40 x 60 inches"),
        ("temp_c", "180", "180°F"),
        ("storage_gb", "256", "256 MB"),
        ("discount_pct", "20", "£20"),
        ("price", "£47.50", "$47.50"),
        ("Price (€)", "50", "50 dollars"),
        ("price", "£50", "50p"),
        ("price", "less than £20", "20 euros"),
    ],
)
def test_the_right_number_in_a_wrong_unit_is_missing_and_unsupported(name, value, words):
    slots, text = table(**{name: value}), f"It has less than {words}."
    assert [each.message for each in find_faults(slots, text)] == [f"{name}: {value}", f'"{words}" ({name} is {value})']
    assert (recall(slots, text), precision(slots, text)) == (0, 0)


@pytest.mark.parametrize(
    ("words", "is_fair"), [("1.1 kg", True), ("about 1 kg", True), ("1 kg", False), ("1.08 kg", False)]
)
def test_a_conversion_may_be_rounded_but_not_far(words, is_fair):
    assert recall(table(weight="1070 g"), f"It weighs {words}.") == is_fair


@pytest.mark.parametrize("words", ["5 in stock", "5 in the box", "5G", "5 m people", "a 5th day"])
def test_what_only_looks_like_a_unit_contradicts_nothing(words):
    assert find_faults(table(size="5 cm"), f"It is 5 cm wide, with {words}.") == []


def test_a_preposition_is_not_converted_and_an_unknown_unit_may_be_any():
    assert findings(table(size="43 cm"), "We have 17 in stock.")["unsupported"] == ["17"]
    assert find_faults(table(size="12 cm", price="12"), "It is 12 cm and $12.") == []


def test_a_measure_may_be_restated_with_a_number_that_the_table_also_has():
    for text in ("It is 25 cm (10 in) wide and 10 cm deep.", "It is 10 inches wide and 4 inches deep."):
        assert find_faults(table(width="25 cm", depth="10 cm"), text) == []


def test_a_unit_in_a_column_of_its_own_is_mentioned_in_any_spelling():
    slots = table(price="49", currency="EUR")
    assert [findings(slots, text)["missing"] for text in ("It is €49.", "It is $49.")] == [[], ["EUR"]]


def test_any_fraction_or_number_in_words_is_read_before_a_unit():
    rng = random.Random(0)
    tens, ones = {"twenty": 20, "forty": 40, "Ninety": 90}, {"": 0, "-one": 1, " seven": 7}
    parts = {"½": 0.5, " ¾": 0.75, " 1/4": 0.25, "-3/8": 0.375, " 5/16": 0.3125}
    for _ in range(200):
        wholes = {str(number): number for number in rng.sample(range(1, 99), 3)}
        (first, big), (second, small) = (
            rng.choice([*own.items()]) for own in rng.choice([(tens, ones), (wholes, parts)])
        )
        text = f"{first}{second}{rng.choice([' ', '-'])}{rng.choice(['inch', 'inches'])} in all."
        assert find_faults(table(length=f"{big + small} in"), text) == [], text
        assert recall(table(length=f"{big + small + 1} in"), text) == 0, text


def test_a_prices_rate_may_be_in_other_words():
    slots = table(price="£4.50/kg", rent="£950 pcm")
    assert find_faults(slots, "It is £4.50 a kilo, or £950 per month.") == []
    assert recall(slots, "It is $4.50 a kilo, or £95 per month.") == 0


def in_words(number):
    small = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen".split()
    for size, word in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            rest = number % size
            return f"{in_words(number // size)} {word}" + (f" {'and ' * (rest < 100)}{in_words(rest)}" if rest else "")
    if number < 20:
        return [*small, "seventeen", "eighteen", "nineteen"][number - 1]
    tens = "twenty thirty forty fifty sixty seventy eighty ninety".split()[number // 10 - 2]
    return tens + (f"-{in_words(number % 10)}" if number % 10 else "")


def test_any_whole_number_in_words_is_that_number_and_no_other():
    rng = random.Random(0)
    for number in [*range(2, 130), *(rng.randrange(2, 10 ** rng.randint(3, 8)) for _ in range(150))]:
        text = f"{in_words(number).capitalize()} pieces cost {in_words(number + 1)} euros."
        assert find_faults(table(pieces=str(number), price=f"€{number + 1}"), text) == [], text
        assert recall(table(pieces=str(number + 2)), text) == 0, text
        assert recall(table(price=f"£{number + 1}"), text) == 0, text


def test_two_numbers_in_words_may_still_be_two():
    assert find_faults(table(count="20", legs="4"), "There are twenty four-legged stools.") == []
    assert recall(table(count="30"), "It is the thirty-first.") == 0


def test_a_wrong_quantity_names_the_only_column_that_it_can_be_about():
    def blamed(slots, text):
        return [(each.words, each.column) for each in find_faults(slots, text) if each.kind == "unsupported"]

    assert blamed(table(width="9 cm", depth="7 cm"), "It is 9 cm by 8 cm.") == [("8", "depth")]
    assert blamed(table(width="9 cm", depth="7 cm"), "It is 8 cm.") == [("8", None)]
    assert blamed(table(size="12 cm", price="£14"), "It is 14 cm, at £12.") == [("14 cm", "size"), ("£12", "price")]


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("weight_g", "1070", ("weight", "1070 g")),
        ("price (GBP)", "12", ("price", "£12")),
        ("battery_mAh", "5000", ("battery", "5000 mAh")),
        ("Temp (°C)", "4", ("temp", "4 °C")),
        ("weight", "2 kg", ("weight", "2 kg")),
        ("built_in", "1990", None),
        ("price_min", "5", None),
        ("price per kg", "5", None),
        ("vitamin_c", "5", None),
        ("release_year", "1990", None),
        ("era", "1990s", None),
        ("screen", "1080p", None),
        ("network", "4G", None),
        ("price", "less than £20", None),
    ],
)
def test_which_slots_are_measures_and_how_they_are_said(name, value, said):
    (slot,) = table(**{name: value})
    assert is_measure(slot) == bool(said)
    assert spoken(slot) == (said or (name.replace("_", " "), value))


def test_any_unit_matches_any_other_of_its_dimension_and_no_other_amount():
    rng = random.Random(0)
    lengths = {"mm": 0.001, "cm": 0.01, "metres": 1, "inches": 0.0254, "ft": 0.3048}
    masses = {"g": 1, "kg": 1000, "oz": 28.349523125, "lbs": 453.59237}
    for _ in range(300):
        (unit, size), (other, other_size) = rng.sample(list(rng.choice([lengths, masses]).items()), 2)
        number = rng.randint(100, 999)
        slots = rng.choice([table(x=f"{number} {unit}"), table(**{f"size weight ({unit})": str(number)})])
        right = float(f"{number * size / other_size:.{rng.randint(3, 5)}g}")
        for said, score in ((right, 1), (right * 1.2, 0), (number, 0)):
            text = f"It is {said:f}{rng.choice(['', ' ', '-'])}{other} in all."
            assert (recall(slots, text), precision(slots, text)) == (score, score), (slots, text)


def test_pint_knows_every_unit():
    for dimension, names in units._SPELLINGS.items():
        first, *others = (units.Unit(name, dimension) for name in names)
        assert dimension == units.MONEY or all(units.convert(300, unit, first) > 0 for unit in others)


def test_pint_is_loaded_only_to_convert():
    code = """if True:
        import sys
        from irltt.faithfulness.checks import check_text
        for text in ("It is 27 centimetres and $5.", "It is 27 inches.", "It is 270 mm."):
            check_text([{"slot": "size", "value": "27 cm"}, {"slot": "price", "value": "£5"}], text)
            print("pint" in sys.modules, "torch" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False\nFalse False\nTrue False\n"
