import pytest
from helpers import table

from irltt.faithfulness.padding import concision, placement


@pytest.mark.parametrize(
    ("cells", "text", "share"),
    [
        ({"born": "Berlin", "country": "Germany"}, "Born in Berlin, Germany.", 1),
        ({"born": "Berlin", "country": "Germany"}, "Born in Berlin Germany Germany germany.", 2 / 4),
        ({"born": "Berlin", "died": "Berlin"}, "Born in Berlin, he died in Berlin.", 1),
        ({"born": "New York", "died": "York"}, "Born in New York, he died in York.", 1),
        ({"born": "3 May 1901"}, "Born on 3 May 1901, on May 3, 1901.", 1 / 2),
        ({"colours": "red, green, blue"}, "It is green, blue and red.", 1),
        ({"born": "Berlin"}, "", 0),
    ],
)
def test_concision_is_the_share_of_mentions_that_are_no_repeats(cells, text, share):
    assert concision(table(**cells), text) == share


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("Ada was born in London and died of cancer.", 1),
        ("Ada was BORN in London.", 1),
        ("Ada died in London.", (1 + 1 / 2) / 2),
        ("Ada died at the age of cancer.", (1 + 1 / 2) / 2),
        ("Ada was born in London London cancer.", (1 + 1 + 1 / 2 + 0) / 4),
        ("Ada grew up in London.", 1),
        ("Ada likes chess.", 1),
        ("Nobody.", 0),
    ],
)
def test_placement_compares_the_words_before_each_value(text, share):
    cells = table(name="Ada", born="London", cause="cancer", hobby="chess")
    references = ["Ada was born in London. She died of cancer.", "Ada grew up in London."]
    assert placement(cells, text, references) == share
