import random

import pytest
from helpers import findings, table

from irltt import load_tables
from irltt.faithfulness.claims import precision
from irltt.faithfulness.matching import missing_values, recall, strict_recall
from irltt.faithfulness.typed import answer_of, spoken
from irltt.pretrained.saved import SavedModel
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import Columns
from irltt.tables.io.roles import read_roles


def reading(name, text):
    """Return what the text surely says, "either" if it only may speak of the column, or None if it does not."""
    yes, no = ([{"slot": name, "value": value, "row": 1, "role": "required"}] for value in ("true", "false"))
    for says, own, opposite in ((True, yes, no), (False, no, yes)):
        if findings(opposite, text)["unsupported"]:
            assert missing_values(own, text) == findings(own, text)["unsupported"] == []
            assert missing_values(opposite, text)
            return says
    return "either" if recall(yes, text) or recall(no, text) else None


@pytest.mark.parametrize(
    ("name", "value", "answer"),
    [
        ("familyFriendly", "no", False),
        ("lid", "TRUE", True),
        ("Gift wrap", "Y", True),
        ("lid", "✗", False),
        ("has_garden", "1", True),
        ("isNew", "0.0", False),
        ("Lid?", "0", False),
        ("gluten_free", "1", True),
        ("wifi", "0", False),
        ("specs.waterproof", "F", False),
        ("bedrooms", "1", None),
        ("units_in_stock", "1", None),
        ("vegetable", "1", None),
        ("size", "N", None),
        ("sex", "F", None),
        ("answer", "yes", None),
        ("country", "NO", None),
        ("associatedBand", "Yes", None),
        ("handmade", "partly", None),
    ],
)
def test_which_cells_are_a_yes_or_a_no(name, value, answer):
    assert answer_of({"slot": name, "value": value, "row": 1}) is answer


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("dishwasher_safe", "It is dishwasher-safe.", True),
        ("dishwasher_safe", "It is safe to use in the dishwasher.", True),
        ("dishwasher_safe", "It is dishwasher, oven and freezer safe.", True),
        ("dishwasher_safe", "It isn’t dishwasher safe.", False),
        ("dishwasher_safe", "It is not microwave, oven or dishwasher safe.", False),
        ("dishwasher_safe", "It is neither dishwasher nor oven safe.", False),
        ("dishwasher_safe", "It is unsafe in the dishwasher.", False),
        ("dishwasher_safe", "It is not cheap but dishwasher safe.", True),
        ("dishwasher_safe", "It is not only dishwasher safe.", True),
        ("dishwasher_safe", "It is not cheap and is dishwasher safe.", True),
        ("dishwasher_safe", "It is a non-stick dishwasher safe pan.", True),
        ("dishwasher_safe", "It is not cheap and dishwasher safe.", "either"),
        ("dishwasher_safe", "Is it dishwasher safe?", "either"),
        ("dishwasher_safe", "Unlike dishwasher safe mugs, it is delicate.", "either"),
        ("dishwasher_safe", "Dishwasher safe: no.", False),
        ("dishwasher_safe", "Hand wash only.", None),
        ("dishwasher_safe", "It goes in the dishwasher.", True),
        ("dishwasher_safe", "Never put it in the dishwasher.", False),
        ("dishwasher_safe", "The lid is dishwasher safe, but the pot is not.", "either"),
        ("oven_safe", "It is ovenproof.", True),
        ("waterproof", "This light waterproof coat is warm.", True),
        ("waterproof", "It looks smart and is waterproof.", True),
        ("waterproof", "Waterproof - no.", False),
        ("waterproof", "It fits under a waterproof coat.", "either"),
        ("waterproof", "A waterproof version is on its way.", "either"),
        ("waterproof", "We cannot promise that it is waterproof.", "either"),
        ("waterproof", "It isn't, sadly, waterproof.", "either"),
        ("waterproof", "Never be without a waterproof.", "either"),
        ("waterproof", "It is anything but waterproof.", "either"),
        ("waterproof", "Bring something waterproof.", "either"),
        ("battery_included", "Battery supplied.", True),
        ("battery_included", "You provide the battery.", "either"),
        ("handmade", "It is handcrafted.", True),
        ("handmade", "It has a handmade look.", "either"),
        ("vegan", "It is unsuitable for vegans.", False),
        ("vegan", "Vegans should skip it.", "either"),
        ("contains_nuts", "Serve it with nuts.", "either"),
        ("requires_assembly", "It needs some assembly.", True),
        ("requires_assembly", "No assembly required.", False),
        ("battery_included", "It comes with a battery.", True),
        ("battery_included", "Battery required.", "either"),
        ("in_stock", "It will be back in stock soon.", "either"),
        ("gluten_free", "It contains gluten.", False),
        ("cordless", "It has no cord.", True),
        ("wireless", "It has a wire for charging.", "either"),
        ("vegan", "It is vegan and gluten free.", "either"),
        ("windproof", "It is wind- and waterproof.", True),
        ("waterproof", "It is not warm, nor is it waterproof.", False),
        ("recycled", "It can be recycled.", "either"),
        ("battery_included", "Battery and charger not included.", False),
        ("familyFriendly", "It is a non-family friendly pub.", False),
        ("familyFriendly", "It is not considered to be very family friendly.", False),
        ("familyFriendly", "It is friendly to families.", True),
        ("handmade", "It is hand-made.", True),
        ("handmade", "It is made entirely by hand.", True),
        ("hand_made", "It is never handmade.", False),
        ("handmade", "Wash it by hand. Made of oak.", None),
        ("has_garden", "It has a large garden.", True),
        ("has_garden", "It has no garage, garden or pool.", False),
        ("has_garden", "It does not come with a garden.", False),
        ("has_garden", "It is near a garden.", "either"),
        ("has_garden", "It has garden views.", "either"),
        ("has_garden", "It has no garden furniture.", "either"),
        ("Wifi (Y/N)", "It offers free Wi-Fi.", True),
        ("wifi", "WiFi is not available.", False),
        ("in_stock", "It is out of stock.", False),
        ("in_stock", "It is in stock.", True),
        ("pets_allowed", "Pets are not allowed.", False),
        ("pets_allowed", "Sorry, no pets.", False),
        ("pets_allowed", "It allows pets.", True),
        ("batteries_included", "It takes batteries.", "either"),
        ("gluten", "It is gluten- and dairy-free.", False),
        ("gluten", "It is not gluten-free.", True),
        ("gluten_free", "It is free from gluten.", True),
        ("gluten_free", "It is made without gluten.", True),
        ("gluten_free", "It is not gluten free.", False),
        ("has_cord", "It is cordless.", False),
        ("furnished", "It is unfurnished.", False),
        ("vegan", "Es ist nicht vegan.", False),
    ],
)
def test_a_text_answers_in_the_columns_words(name, text, says):
    assert reading(name, text) == says


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("machine_washable", "You can wash it in the machine.", "Do not machine wash."),
        ("dishwasher_safe", "The dishwasher will do.", "Keep it out of the dishwasher."),
        ("foldable", "It is not heavy, and it folds flat.", "It does not fold."),
        ("dimmable", "It dims.", "It cannot be dimmed."),
        ("gift_wrap", "It comes wrapped as a gift.", "It is not wrapped as a gift."),
        ("free_shipping", "It ships free.", "Shipping is not free."),
    ],
)
def test_a_paraphrase_is_a_mention_of_its_own_answer_and_contradicts_nothing(name, yes, no):
    slots = table(**{name: "yes"})
    assert [findings(slots, text)["missing"] for text in (yes, no)] == [[], [f"{name}: yes"]]
    assert reading(name, yes) == reading(name, no) == "either"


def test_a_number_that_counts_nothing_is_no_claim():
    slots = table(vegan="yes", sugar_free="yes")
    assert findings(slots, "It is 100% vegan, with zero sugar. No two are alike.")["unsupported"] == []
    assert findings(slots, "It is 90% vegan, with two sugars.")["unsupported"][:2] == ["90", "two"]


def test_each_quality_of_a_sentence_is_read_by_its_own_clause():
    rng = random.Random(0)
    names = ["dishwasher_safe", "ovenProof", "Hand made", "eco_friendly", "is_stackable", "dairy_free"]
    words = ["dishwasher safe", "oven proof", "hand made", "eco friendly", "stackable", "dairy free"]
    clauses = {True: ["it is {}", "it's also {}", "it is not just {}"], False: ["it isn't {}", "it is never {}"]}
    for _ in range(200):
        chosen = {index: rng.random() < 0.5 for index in rng.sample(range(6), 3)}
        spelt = {index: words[index].replace(" ", rng.choice([" ", "-", ""])) for index in chosen}
        parts = [rng.choice(clauses[says]).format(spelt[index]) for index, says in chosen.items()]
        text = rng.choice([", but ", " and ", "; ", ", "]).join(parts) + "."
        assert [reading(name, text) for name in names] == [chosen.get(index) for index in range(6)], text


def test_a_no_may_go_unsaid_unless_a_role_or_aliases_demand_it():
    row = {"name": "Alva", "handmade": "no"}
    roles = [read_roles(), read_roles(required_columns="handmade"), read_roles(aliases={"handmade": {"no": "cast"}})]
    tables = [read_examples([row], columns)[0].table for columns in roles]
    assert [findings(own, "Alva")["missing"] for own in tables] == [
        [],
        ["handmade: no"],
        ["handmade: no"],
    ]
    assert missing_values(tables[1], "Alva has no lid.") == ["no"]
    assert (recall(tables[0], "Alva"), strict_recall(tables[0], "Alva"), strict_recall(tables[1], "Alva")) == (
        1,
        0.5,
        0.5,
    )
    assert precision(tables[0], "It is Alva, and it is handmade.") == 0.5


def test_the_words_of_another_value_contradict_nothing():
    assert not any(findings(table(name="Vegan Delight", vegan="no"), "It is Vegan Delight.").values())


def test_each_yes_is_a_value_of_its_own_and_one_is_no_yes():
    slots = table(vegan="1", organic="1")
    assert findings(slots, "Each one is vegan.")["missing"] == ["organic: 1"]
    assert spoken(slots[0]) == ("vegan", "yes")


def test_the_role_is_saved(tmp_path):
    rows = load_tables([{"handmade": "no"}], required_columns=["handmade"])
    assert read_examples(rows)[0].table == [{"slot": "handmade", "value": "no", "row": 1, "role": "required"}]
    SavedModel("seq2seq", columns=rows.info.columns.to_dict()).save(tmp_path)
    assert Columns.from_dict(SavedModel.find(str(tmp_path)).columns).roles == {"handmade": "required_columns"}
