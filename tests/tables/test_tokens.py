import pytest

from irltt.tables.records import to_example


@pytest.mark.parametrize(
    ("given", "references"),
    [
        ("Bo ( 3 - 1 ) did n't lose , again .".split(), ["Bo (3 - 1) didn't lose, again."]),
        ("Bo is a poet".split(), ["Bo is a poet"]),
        (["Bo is a poet.", "Bo writes.", "Bo rhymes."], ["Bo is a poet.", "Bo writes.", "Bo rhymes."]),
        (["poet", "bard", "writer"], ["poet", "bard", "writer"]),
        (["他是诗人。", "他写诗。", "诗人。"], ["他是诗人。", "他写诗。", "诗人。"]),
    ],
)
def test_a_list_of_words_is_one_reference(given, references):
    assert to_example({"name": "Bo", "text": given}, "0").references == references
