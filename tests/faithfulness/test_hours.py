import pytest
from helpers import findings, table

SOUND = {"missing": [], "unsupported": [], "problems": []}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("7:0-15:30", "from 7:00 AM to 3:30 PM"),
        ("7:0-15:30", "7am–3.30pm"),
        ("10:00-18:00", "from 10 a.m. until 6 p.m."),
        ("10:00-18:00", "10:00-18:00"),
        ("10:00-18:00", "10 to 6"),
        ("10:00-18:00", "from ten to six"),
        ("10:00-18:00", "between 10 and 6 o'clock"),
        ("10:00-18:00", "at 10 am and closes at 6 pm"),
        ("10:00-18:00", "until 6 pm, from 10 am"),
        ("10:00:00 - 18:00:00", "from 10 in the morning to 6 in the evening"),
        ("10am-6pm", "from 10:00 to 18:00"),
        ("1-5pm", "from 13:00 to 17:00"),
        ("8.30–17.00", "from 8:30 am to 5 pm"),
        ("0800-1700", "from 8 am to 5 pm"),
        ("8h-17h30", "from 8 am to 5:30 pm"),
        ("8-17", "from 8 am to 5 pm"),
        ("12:0-0:0", "from noon to midnight"),
        ("18:00-02:00", "from 6 pm to 2 am"),
        ("0:0-0:0", "24 hours"),
        ("11:00-14:00, 17:00-22:00", "11 am to 2 pm and 5 to 10 pm"),
        ("Mo-Fr 08:00-16:00", "Monday to Friday, 8 am to 4 pm"),
        ("Mo-Fr 08:00-16:00", "on weekdays from 8 am to 4 pm"),
    ],
)
def test_hours_may_be_spelt_in_any_way(value, words):
    assert findings(table(opening_hours=value), f"It is open {words}.") == SOUND


@pytest.mark.parametrize(
    ("value", "words", "unsupported"),
    [
        ("10:00-18:00", "from 10 am to 8 pm", ["8 pm"]),
        ("10:00-18:00", "from 10 am to 6 am", ["6 am"]),
        ("10:00-18:00", "from 6 pm to 10 am", []),
        ("10:00-18:00", "at 6 pm and closes at 10 am", []),
        ("10:00-18:00", "to 10 to 6 people", ["6"]),
        ("7:0-15:30", "from 7:00 AM", []),
        ("11:0-2:0", "from 11 am to 2:00 pm", ["2:00 pm"]),
        ("11:00-14:00, 17:00-22:00", "from 11 am to 10 pm", []),
        ("Mo-Fr 08:00-16:00", "Monday to Sunday, 8 am to 4 pm", ["Sunday"]),
    ],
)
def test_other_hours_are_no_mention(value, words, unsupported):
    found = findings(table(opening_hours=value), f"It is open {words}.")
    assert (found["missing"], found["unsupported"]) == ([value], unsupported)


def test_a_score_is_no_period():
    assert findings(table(score="3-17"), "It ran from 3 am to 5 pm.")["missing"] == ["3-17"]
