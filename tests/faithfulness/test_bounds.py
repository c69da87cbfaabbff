import pytest
from helpers import findings, table


@pytest.mark.parametrize(
    ("words", "unsupported"),
    [
        ("It is under £70", []),
        ("It is less than 70 pounds", []),
        ("It is over £55", []),
        ("It is at least £55", []),
        ("It is no more than £70", []),
        ("It is up to £65", []),
        ("It is £70 or less", []),
        ("It doesn't cost more than £70", []),
        ("It is under £80", []),
        ("It weighs under 2 kg", []),
        ("It weighs more than 2 lb", []),
        ("It has over 200 reviews", []),
        ("It has 200 or more reviews", []),
        ("It is under £55", ["55"]),
        ("It is over £70", ["70"]),
        ("It is at most £55", ["55"]),
        ("It isn't under £70", ["70"]),
        ("It is under $70", ["70"]),
        ("It is under £62", ["62"]),
        ("It weighs under 1 kg", ["1"]),
        ("It has over 300 reviews", ["300"]),
        ("It has over 200 owners", ["200"]),
        ("It is £70", ["70"]),
    ],
)
def test_a_bound_is_supported_if_it_holds(words, unsupported):
    slots = table(price="£62", weight_g=1030, width="80 cm", reviews=214)
    assert findings(slots, f"{words}.")["unsupported"] == unsupported


@pytest.mark.parametrize(
    ("cells", "words", "is_stated"),
    [
        ({"price": "£62"}, "under £70", False),
        ({"price": "£62"}, "under £62", False),
        ({"price": "£62"}, "at least £62", False),
        ({"price": 62}, "under £70", False),
        ({"weight_g": 1030}, "over 1 kg", False),
        ({"weight_g": 1030}, "just over 1 kg", True),
        ({"battery": "10 h"}, "up to 10 hours", True),
        ({"floors": 3}, "arranged over 3 floors", True),
        ({"reviews": 214}, "over 214 reviews", False),
        ({"min_age": 18}, "for those over 18", True),
        ({"price": "less than £20"}, "less than £20", True),
    ],
)
def test_a_bound_seldom_states_the_value(cells, words, is_stated):
    assert findings(table(**cells), f"It is {words}.")["missing"] == [str(*cells.values())] * (not is_stated)


@pytest.mark.parametrize(
    ("text", "unsupported"),
    [("It is under £70.", []), ("It is under £10.", ["10"]), ("Shipping is under £10.", [])],
)
def test_a_bound_speaks_of_the_column_beside_it(text, unsupported):
    assert findings(table(price="£62", shipping="£4"), text)["unsupported"] == unsupported


@pytest.mark.parametrize(("words", "unsupported"), [("under £25", []), ("over £15", []), ("under £20", ["20"])])
def test_a_bound_must_hold_of_a_whole_range(words, unsupported):
    assert findings(table(price="£20-25"), f"It is {words}.")["unsupported"] == unsupported
