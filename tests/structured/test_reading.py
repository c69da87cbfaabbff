import json

import pytest

from irltt.errors import InputError
from irltt.structured import MultiLabel, Programs, Tagging

HEAD = "% a note\n"
HEAD += "@RELATION 'pets{}'\n@attribute size NUMERIC\n@attribute 'is wild' {{0,1}}\n"
HEAD += "@attribute coat {{red,grey}}\n@attribute cat {{0,1}}\n@attribute dog {{0,1}}\n@DATA\n"
PETS = [({"size": 2.5, "coat=red": 1}, ["cat", "dog"]), ({"is wild": 1, "coat=grey": 1}, []), ({"coat=red": 1}, None)]


def read(task, path, text, **options):
    path.write_text(text, **options)
    return [(item.input, item.gold) for item in task.read(path)]


@pytest.mark.parametrize(
    "rows", ["2.5,0,red,1,1\n0,1,grey,0,0\n?,0,red,?,?\n", "{0 2.5,3 1,4 1}\n{1 1,2 grey}\n{3 ?}\n"]
)
@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}])
def test_arff_dense_or_sparse_and_each_way_to_name_its_labels(rows, saving, tmp_path):
    path = tmp_path / "pets-train.arff"
    assert read(MultiLabel(["cat", "dog"]), path, HEAD.format("") + rows, **saving) == PETS
    assert read(MultiLabel(), path, HEAD.format(": -C -2") + rows, **saving) == PETS
    with pytest.raises(InputError, match="which attributes are labels"):
        read(MultiLabel(), path, HEAD.format("") + rows)
    (tmp_path / "pets.xml").write_text('<labels xmlns="m"><label name="cat"/><label name="dog"/></labels>')
    assert read(MultiLabel(), path, HEAD.format("") + rows, **saving) == PETS


def test_features_by_name_as_a_list_as_a_vector_or_as_text(tmp_path):
    records = [
        {"features": {"a": 1, "b": 0}, "labels": [7]},
        {"features": ["a"]},
        {"features": [0, 0.5]},
        {"text": "A, a"},
    ]
    found = read(MultiLabel(), tmp_path / "a.jsonl", "\n\n".join(map(json.dumps, records)))
    assert found == [({"a": 1}, ["7"]), ({"a": 1}, None), ({"1": 0.5}, None), ({"a": 1}, None)]


def test_a_vector_of_labels_is_read_against_the_tasks(tmp_path):
    line = '{"text": "a", "labels": [0, 1, 1]}'
    assert read(MultiLabel(list("xyz")), tmp_path / "a.jsonl", line) == [({"a": 1}, ["y", "z"])]


def test_an_unwanted_label_and_a_free_text_are_no_features(tmp_path):
    text = HEAD.format(": -C -2").replace("size NUMERIC", "note STRING") + "'a secret',1,red,1,1\n"
    assert read(MultiLabel(["cat"]), tmp_path / "a.arff", text) == [({"is wild": 1, "coat=red": 1}, ["cat"])]


def test_tokens_in_columns_in_lines_or_in_records(tmp_path):
    tokens, tags = ["Ada", ",", "1843"], ["who", "who", "when"]
    for text in ("Token\tField\nAda\twho\n,\twho\n1843\twhen", "\n\nAda who\r\n, who \r\n1843\twhen\t\r\n\t\r\n"):
        assert read(Tagging(), tmp_path / "a.tsv", text) == [(tokens, tags)]
    assert read(Tagging(), tmp_path / "a.txt", "Ada, 1843\n\nAda , 1843\n") == [(tokens, None)] * 2
    assert read(Tagging(), tmp_path / "a.jsonl", json.dumps({"tokens": tokens, "tags": tags})) == [(tokens, tags)]


def test_a_spreadsheets_quotes_and_decomposed_accents_change_nothing(tmp_path):
    for text in ('"\twho\nAda\twho', '""""\twho\n"Ada"\t"who"'):
        assert read(Tagging(), tmp_path / "a.tsv", text) == [(['"', "Ada"], ["who", "who"])]
    assert MultiLabel().read(["cafe\u0301s"])[0].input == {"caf\u00e9s": 1}


def test_fields_keep_the_spacing_of_their_text():
    (item,) = Tagging().read(["A. Lovelace (1843).  Notes, by A."])
    tags = ["who"] * 3 + ["when"] * 4 + ["what"] * 2 + ["who"] * 3
    expected = {"who": ["A. Lovelace", "by A."], "when": ["(1843)."], "what": ["Notes,"]}
    assert Tagging().describe(item, tags)["fields"] == expected


@pytest.mark.parametrize(
    ("task", "name", "text", "message"),
    [
        (Tagging(), "a.tsv", "a\tb\n\nc\td\ne\n", "a.tsv: line 4: expected a token, a tab and its field"),
        (Tagging(), "a.jsonl", '{"text": "a b", "tags": ["x"]}', "a.jsonl: line 1: has 2 tokens and 1 tags"),
        (Tagging(), "a.txt", "a " * 2001, "must have from 1 to 2000"),
        (Tagging(), "a.txt", "\n", "holds no examples"),
        (Tagging(), "a.tsv", "1\tA. Lovelace. Some notes. 1843.", "for a text a line, use a .txt file"),
        (MultiLabel(), "a.jsonl", '{"text": "a", "labels": [0, 1, 0]}', "name its 3 labels"),
        (MultiLabel(["cat", "dgo"]), "a.arff", HEAD.format("") + "2,0,red,0,0\n", "did you mean 'dog'"),
        (Tagging(), "a.tsv", "Ada;who\n1843;when", "save it with tabs"),
        (Tagging(), "a.csv", "a", "does not read .csv files"),
        (MultiLabel(), "a.jsonl", '{"text": "a"}\n{', "a.jsonl: line 2: not valid JSON"),
        (MultiLabel(), "a.jsonl", '{"features": {"a": NaN}}', "features: input should be a finite number"),
        (MultiLabel(), "a.jsonl", '{"text": "a", "labels": "x"}', "labels: input should be a valid list"),
        (MultiLabel(["cat"]), "a.arff", HEAD.format("") + "1,2\n", "cannot be read as ARFF"),
        (MultiLabel(["size"]), "a.arff", HEAD.format("") + "2,0,red,0,0\n", "'size' must be 0, 1 or ?"),
        (Programs(), "a.jsonl", '{"image": ["#.", "#"]}', "rows of equal length"),
    ],
)
def test_a_bad_file_gets_its_place_and_cause(task, name, text, message, tmp_path):
    with pytest.raises(InputError) as error:
        read(task, tmp_path / name, text)
    assert message in str(error.value)


def test_the_public_files_load_whole(data):
    bibtex = MultiLabel().read(data / "bibtex/bibtex-test.arff")
    assert (len(bibtex), len({label for item in bibtex for label in item.gold})) == (2515, 159)
    cora = Tagging().read(data / "cora/train.tsv")
    assert (len(cora), len({tag for item in cora for tag in item.gold})) == (300, 13)
