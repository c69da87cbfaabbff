"""Numbers, times, scaled columns and first words: what must pass, beside its neighbour that must not."""

import datetime
import random

import pytest
from helpers import findings, table

from irltt.faithfulness.claims import unsupported_claims
from irltt.faithfulness.matching import missing_values


def found_in(cells, text):
    found = findings(table(**cells), text)
    return found["missing"] + found["unsupported"] + found["problems"]


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        ("0.25", ".25", "25"),
        (".25", "0.25", "25"),
        ("25", "no.25", ".25"),
        ("7 kg", "7kg", ".7 kg"),
        ("7 kg", "7.0 kg", "-7 kg"),
        ("$0.99", "$.99", "$99"),
        ("-0.5", "-.5", ".5"),
        ("-€12.50", "€-12.5", "€12.50"),
        ("-12", "−£12", "£12"),
        ("12", "£12", "-£12"),
        ("-12", "-USD 12", "USD 12"),
        ("($12.00)", "-$12", "-$13"),
        ("-12", "minus 12", "12"),
        ("-12", "–12", "12"),
        ("-2000000", "minus 2 million", "2 million"),
        ("07:05:00", "7:05", "7:50"),
        ("07:05:00", "7:05 a.m.", "7:05 pm"),
        ("19:05", "7:05 PM", "7:05"),
        ("7:05 PM", "19:05", "7:06 pm"),
        ("07:05:09", "7:05:09", "7:05"),
        ("18:00", "6pm", "6 am"),
        ("00:30", "12:30 am", "12:30 pm"),
        ("2023-11-04 07:05:00", "4 November 2023 at 7:05", "4 November 2023 at 7:06"),
        ("2023-11-04T07:05:00", "7:05 on 4 November 2023", "7:05 on 5 November 2023"),
        ("2023-11", "November 2023", "October 2023"),
        ("11/2023", "Nov 2023", "November 2022"),
        ("Nov-23", "November 2023", "November 1923"),
        ("November 2023", "2023-11", "2023-12"),
        ("$3.5M", "$3.5 million", "$3.5 billion"),
        ("1,200K", "1.2 million", "1.2 billion"),
        ("3500000", "£3.5m", "3.5m"),
        ("4000000000", "4bn", "4 million"),
    ],
)
def test_a_number_time_or_month_matches_its_other_spelling_and_not_its_neighbour(value, right, wrong):
    assert found_in({"x": value}, f"it is {right} there") == []
    assert missing_values(table(x=value), f"it is {wrong} there") == [value]
    assert unsupported_claims(table(x=value), f"it is {wrong} there")


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ({"home": "2", "away": "10"}, "it ended 2:10"),
        ({"first": "2011", "last": "12"}, "in the season 2011-12"),
        ({"screen": "4K"}, "a 4K screen"),
        ({"low": "5", "high": "10"}, "for $5-$10, or 5$-10$"),
        ({"hour": "9"}, "at 9 pm"),
    ],
)
def test_a_loose_spelling_is_also_read_piece_by_piece(cells, text):
    assert found_in(cells, text) == []


def test_half_of_a_loose_spelling_does_not_mention_it():
    assert missing_values(table(x="7:05 PM", y="1,200K"), "1,200 came at 7:05 am") == ["7:05 PM", "1,200K"]


def test_any_usual_spelling_of_a_time_matches_any_other_and_no_neighbour():
    rng = random.Random(0)
    forms = ["{:%H:%M}", "{:%H:%M:%S}", "{0.hour}:{0:%M}", "{:%I:%M %p}", "{0.hour}時{0.minute}分"]
    for _ in range(300):
        time = datetime.datetime.min + datetime.timedelta(minutes=rng.randrange(1440))
        value, sentence = rng.choice(forms).format(time), f"at {rng.choice(forms)} sharp"
        assert found_in({"x": value}, sentence.format(time)) == []
        assert value in found_in({"x": value}, sentence.format(time + datetime.timedelta(minutes=1)))


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("sales (in millions)", "3.7 million"),
        ("sales (in millions)", "3,700,000"),
        ("sales (in millions)", "3.7"),
        ("sales_millions", "3.7M"),
        ("salesBillions", "3.7 billion"),
        ("sales ($m)", "$3.7 million"),
        ("sales (M€)", "€3.7 million"),
        ("sales, EUR bn", "3,700 million"),
        ("sales (thousands per year)", "3,700"),
        ("sales/revenue (millions)", "3.7 million"),
        ("sales ('000)", "3,700"),
        ("sales (000s)", "3.7 thousand"),
        ("sales (x1,000)", "3700"),
        ("人口（万人）", "3.7万"),
        ("売上(百万円)", "370万円"),
    ],
)
def test_a_value_is_scaled_as_its_header_says(header, text):
    assert found_in({header: "3.7"}, f"it had {text} then") == []


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("sales (in millions)", "3.7 billion"),
        ("sales (in millions)", "3.8 million"),
        ("sales", "3.7 million"),
        ("height (m)", "3.7 million"),
        ("temperature (K)", "3,700"),
        ("cases per million", "3.7 million"),
        ("births (per 1,000)", "3,700"),
        ("sales (2000)", "3,700"),
        ("重量（千克）", "3700"),
    ],
)
def test_no_other_scale_passes(header, text):
    assert found_in({header: "3.7"}, f"it had {text} then") == ["3.7", text]


def test_a_scale_holds_for_its_own_column_only():
    assert missing_values(table(**{"sales (millions)": "3", "shops": "3"}), "it sold 3 million") == ["3"]


def test_a_date_may_be_spread_over_columns_for_year_month_and_day():
    cells = {"year": "1961", "month": "4", "day": "12"}
    assert found_in(cells, "on 12 April 1961") == found_in(cells, "于1961年4月12日") == []
    assert found_in(cells, "on 12 May 1961") == ["4", "12 May 1961"]
    assert found_in({"visits per month": "5"}, "it may do") == ["5"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Overall, Tove is a fine jug.", []),
        ("Granted, it is small. Admittedly, so. Sorry, this is all.", []),
        ("Bonus, the lid fits. Plus, a handle.", []),
        ("Meet Tove. Enjoy endless tea. Savour its glaze.", []),
        ("Airy and light, it pours. Washable, too. Soft curves help.", []),
        ("Delivery is free. Customers are glad.", []),
        ("Includes screws. Comes boxed.", []),
        ("Meet Bruno.", ["Bruno"]),
        ("Ikea makes it. Sweden is its home.", ["Ikea", "Sweden"]),
        ("Oslo, the capital, has it. Bergen, which is wet, too.", ["Oslo", "Bergen"]),
        ("Dublin, part of Ireland, has it.", ["Dublin", "Ireland"]),
        ("Nora and her son made it.", ["Nora"]),
        ("New York has it.", ["New York"]),
    ],
)
def test_a_sentences_first_word_is_a_name_only_if_it_is_no_ordinary_word(text, names):
    assert unsupported_claims(table(name="Tove", town="York"), text) == names
