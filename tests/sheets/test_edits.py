"""What counts as a person's work on a draft, and when it has stopped being true."""

import json

import pytest
from spreadsheets import load, renamed, save, without

from irltt.sheets.fingerprints import fingerprint_of

EDITS = [
    ("It costs €5.", "It costs £5."),
    ("It is ½ inch.", "It is ¾ inch."),
    ("Is it 2 m²? Yes.", "Is it 2 m³? Yes."),
    ("See the lamp.", 'See <a href="https://shop.example/lamp">the lamp</a>.'),
    ("It is oak.", "It is <b>oak</b>."),
    ("It is a café.", "It is a cafè."),
    ("It is oak.", "It is oak"),
    ("it is oak.", "It is oak."),
    ("It is 1.5 cm.", "It is 15 cm."),
    ("Лампа из дуба?", "Лампа из липы?"),
]
DAMAGE = [
    *((text, text.encode().decode("cp1252")) for text in ("Malmö\u2019s à 5\u00a0€", "Лампа из дуба.")),
    *((text, text.encode("cp1252", "replace").decode("cp1252")) for text in ("Łódź, é", "灯は 5 cm。")),
    ('It\'s a "lamp" - 5 cm...', "It\u2019s a \u201clamp\u201d \u2013 5\u00a0cm\u2026"),
]
SAVING = [("Oak.\nAsh.", " Oak._x000D_\r\n  Ash."), ("Malm\u00f6", "Malmo\u0308"), ("=Oak", "'=Oak")]


@pytest.fixture
def one_draft(drafted):
    def run(text, **cells):
        return drafted(save("one.csv", [{"name": "Alby", **cells}]), [text])

    return run


def fingerprinted(written, now, **cells):
    """A row as 9549ec2 wrote it."""
    added = dict.fromkeys(["missing", "unsupported", "problems", "error", "approved"], "")
    return [{"name": "Alby", "text": now, **added, "draft": fingerprint_of(written, False), **cells}]


@pytest.mark.parametrize(("written", "now"), [*EDITS, ("Oak. Ash.", "Oak.\nAsh."), ("5-6", "5\u20136")])
@pytest.mark.parametrize("deleted", [(), ("draft",), ("irltt_row",)])
def test_any_edit_is_a_persons_work(one_draft, references, generate, written, now, deleted):
    [row] = one_draft(written)
    assert row["draft"] == written
    save("edited.csv", without([row | {"text": now}], *deleted))
    assert references("edited.csv")["Alby"]
    assert generate("edited.csv", "2.csv", "--only-missing")[0]["text"] == now
    assert references("2.csv") == references("edited.csv")


@pytest.mark.parametrize(("written", "now"), EDITS)
def test_an_edit_shows_against_a_fingerprint_and_after_a_replacement_in_all_cells(one_draft, references, written, now):
    assert references(save("old.csv", fingerprinted(written, now)))["Alby"]
    if "<" not in now:
        assert references(save("new.csv", [one_draft(written)[0] | {"text": now, "draft": now}]))["Alby"]


@pytest.mark.parametrize(("written", "now"), DAMAGE + SAVING)
def test_what_saving_does_is_no_edit(one_draft, references, written, now):
    assert references(save("new.csv", [one_draft(written)[0] | {"text": now, "draft": now}])) == {"Alby": []}
    assert references(save("old.csv", fingerprinted(written, now))) == {"Alby": []}


def test_a_rewritten_text_beside_an_old_no_is_kept_and_counts_once_the_no_is_gone(one_draft, generate, references):
    save("1.csv", [one_draft("Alby is bad.")[0] | {"text": "Alby is good.", "approved": "no"}])
    [row] = generate("1.csv", "2.csv", "--only-missing")
    assert (row["text"], row["approved"], references("2.csv")) == ("Alby is good.", "no", {"Alby": []})
    assert references(save("2.csv", [row | {"approved": ""}])) == {"Alby": ["Alby is good."]}


def test_without_the_column_draft_a_draft_is_still_no_reference(generate, references):
    rows = generate("in.csv", "1.csv", "--only-missing")
    rows[1]["approved"], rows[2]["approved"] = "yes", "no"
    expected = references(save("1.csv", rows))
    assert sum(map(bool, expected.values())) == 2
    assert references(save("2.csv", without(rows, "draft"))) == expected
    assert references(save("3.csv", renamed(rows, "irltt_row", "x"))) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: renamed(rows, "approved", "ok?"), "but not its column approved"),
        (lambda rows: renamed(without(rows, "irltt_row"), "approved", "ok?"), "but not its column approved"),
        (lambda rows: without(rows, "draft", "irltt_row"), "has the column approved but no column draft"),
        (
            lambda rows: [{k: row[k] for k in ("name", "description", "approved")} for row in rows],
            "but no column draft",
        ),
        (lambda rows: renamed(rows, "description", "copy"), "the column description that held it is gone"),
        (lambda rows: [rows[3] | {"draft": "My edit."}], "line 2: the column draft has been edited"),
        (lambda rows: [rows[3] | {"irltt_row": "{"}], "line 2: the cell in the column irltt_row is damaged"),
        (lambda rows: [rows[3] | {"irltt_row": '{"irltt":9}'}], "upgrade irltt"),
        (lambda rows: [rows[3] | {"approved": "maybe"}], "line 2: 'maybe' in the column approved"),
        (lambda rows: [rows[3] | dict(list(rows[4].items())[:3]), rows[4]], "line 2: has another row's draft"),
    ],
)
def test_a_review_that_cannot_be_read_stops_every_command_with_the_cause(cli, generate, warm_start, change, cause):
    rows = generate("in.csv", "1.csv", "--only-missing")
    rows[1]["approved"], rows[2]["approved"] = "yes", "no"
    save("1.csv", change(rows))
    for words in (["data", "convert"], ["generate", warm_start], ["check"]):
        status, out, error = cli(*words, "1.csv")
        assert (status, out, cause in error) == (2, "", True), error


CELLS = {"price": "£41.50", "wood": "oak", "waterproof": "yes", "made": "2024-03-01", "shelf": "B4", "cost": "9"}
TEXT = "Alby, in oak, keeps the rain out. Made on 1 March 2024, it costs £41.50."


@pytest.mark.parametrize(
    ("change", "is_true"),
    [
        ({"price": "£45.00"}, False),
        ({"price": "$41.50"}, False),
        ({"price": ""}, False),
        ({"wood": "pine"}, False),
        ({"waterproof": "no"}, False),
        ({"price": "£45.00", "text": TEXT.replace("41.50", "45.00")}, True),
        ({"price": "£41.5", "waterproof": "TRUE", "made": "3/1/2024", "wood": "Oak"}, True),
        ({"shelf": "C1", "cost": "10"}, True),
    ],
)
def test_an_approved_text_is_a_reference_while_its_row_bears_it_out(drafted, references, change, is_true):
    [row] = drafted(save("one.csv", [{"name": "Alby", **CELLS}]), [TEXT], "1.csv", "--context-columns", "shelf")
    assert bool(references(save("1.csv", [row | {"approved": "yes"} | change]))["Alby"]) == is_true


def test_an_outdated_text_is_kept_and_flagged_until_it_is_approved_anew(cli, generate, references):
    rows = generate("in.csv", "1.csv", "--only-missing")[1:2]
    text = rows[0]["description"]
    save("1.csv", [rows[0] | {"approved": "yes", "region": "West Province"}])
    assert json.loads(cli("check", "1.csv")[1])["problems"][-1] == "outdated"
    [row] = generate("1.csv", "2.csv", "--only-missing", "--explain")
    assert (row["description"], row["approved"]) == (text, "")
    assert "outdated: region was East Province" in row["problems"]
    assert generate("2.csv", "3.csv", "--only-missing", "--max-new-tokens", 1)[0]["description"] == text
    assert references("3.csv") == {"Brigg": []}
    assert references(save("3.csv", [load("3.csv")[0] | {"approved": "yes"}])) == {"Brigg": [text]}


def test_a_changed_price_shows_in_a_sheet_with_fingerprints_too(references):
    for price, expected in (("12", ["Alby costs 12."]), ("15", [])):
        rows = fingerprinted("Alby costs 12.", "Alby costs 12.", price=price, approved="yes")
        assert references(save("old.csv", rows)) == {"Alby": expected}


def test_a_sheet_with_fingerprints_goes_on_to_further_rounds(generate, references):
    rows = [
        *fingerprinted("Alby is here.", "Alby is here.", approved="yes"),
        *fingerprinted("Bo is here.", "Bo is there.", name="Bo"),
        *fingerprinted("Cy is here.", "Cy is here.", name="Cy"),
    ]
    second = generate(save("old.csv", rows), "2.csv", "--only-missing")
    assert second[2]["draft"] == second[2]["text"] != "Cy is here."
    assert references("2.csv") == {"Alby": ["Alby is here."], "Bo": ["Bo is there."], "Cy": []}
