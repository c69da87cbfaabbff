"""What the user's descriptions lose before a model sees them."""

from irltt.prepare.cleaning import clean, restate_their_columns
from irltt.prepare.synthetic import synthetic_towns
from irltt.sheets.sheet import read_examples


def test_a_sentence_that_its_row_lacks_goes_and_its_topic_is_named():
    text = "Alva is oak. Treat yourself! It is 40 cm high. Machine wash only."
    rows = [{"name": "Alva", "wood": "oak", "text": text}, {"name": "Bo", "text": "It won a prize in Oslo."}]
    cleaning = clean(examples := read_examples([*rows, {"name": "Cy"}]), is_wary=True)
    assert [each.references for each in cleaning.examples] == [["Alva is oak. Treat yourself!"], [], []]
    assert cleaning.dropped == {
        "measures and other figures": ["It is 40 cm high."],
        "care": ["Machine wash only."],
        "promises and endorsements": ["It won a prize in Oslo."],
    }
    assert "2 of 2 descriptions" in cleaning.in_words()
    assert "74% of all the words" in cleaning.in_words()
    assert examples[0].references == [text]


def test_templates_restate_their_columns_and_prose_does_not(data):
    assert restate_their_columns(synthetic_towns(25))
    assert restate_their_columns(read_examples(data / "shop/products.csv", purpose="train"))
    for name in ("catalogues/luma.csv", "viggo/valid.jsonl", "e2e/devset.csv"):
        assert not restate_their_columns(read_examples(data / name, purpose="train")[::5][:25])
