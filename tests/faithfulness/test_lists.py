import pytest
from helpers import findings, table

from irltt.faithfulness.repeats import loops


@pytest.mark.parametrize(
    "markers",
    ["1.|2.", "1)|2)", "(1)|(2)", "[1]|[2]", "1:|2:", "1 -|2 -", "#1|#2", "**1.**|**2.**", "### 1.|### 2.", "01.|02."]
    + ["1️⃣|2️⃣", "①|②", "❶|❷", "I.|II.", "a)|b)", "Step 1:|Step 2:", "1、|2、"],
)
def test_a_marker_is_neither_a_claim_nor_a_mention(markers):
    text = "Elm Lodge\n{} It is thatched.\n{} It has 4 baths.".format(*markers.split("|"))
    found = findings(table(name="Elm Lodge", roof="thatched", baths=2), text)
    assert found == {"missing": ["2"], "unsupported": ["4"], "problems": []}


@pytest.mark.parametrize(
    ("text", "missing", "unsupported"),
    [
        ("See it: 1. It is old. 2. It is big.", ["2"], []),
        ("It is: (1) old, (2) big, and (3) dry.", ["2"], []),
        ("Beds: 1. Baths: 2. It is old.", [], ["1"]),
        ("It has 2️⃣ baths.", [], []),
        ("It is old.\n2 baths are in it.", [], []),
        ("1. It is old.\n2. It has 2 baths.\n7. It is big.", [], ["7"]),
    ],
)
def test_only_numbers_that_count_items_are_markers(text, missing, unsupported):
    assert findings(table(baths=2), text) == {"missing": missing, "unsupported": unsupported, "problems": []}


@pytest.mark.parametrize(
    ("text", "does_loop"),
    [
        ("Ann ran the course in 31 minutes. Bo ran the course in 35 minutes. Cy ran the course in 35 minutes.", False),
        ("Ann ran the course in 31, Bo ran the course in 35, and Cy ran the course in 35.", False),
        ("On Monday it is open to all who want to run. On Friday it is open to all who want to run.", False),
        ("Ann ran the course in 31 minutes. Bo ran the course in 35 minutes. So Bo ran the course in 35.", True),
        ("Ann ran the course in style. She ran the course in rain. She ran the course in shoes.", True),
        ("Ann ran the course in ran the course in ran the course in 31.", True),
    ],
)
def test_parallel_sentences_loop_only_if_one_has_no_value_of_its_own(text, does_loop):
    assert loops(table(runner=["Ann", "Bo", "Cy"], time=[31, 35]), text) is does_loop
