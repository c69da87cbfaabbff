"""The exports of shops: what is read from them, and that they come back ready to import."""

import json
from pathlib import Path

import pytest
from helpers import LUKEWARM, tiny_judge
from spreadsheets import load, save

from irltt.sheets.sheet import read_examples


def facts(example):
    return [f"{slot['slot']}={slot['value']}" for slot in example.table if "role" not in slot]


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("merchant_feed.tsv", [[], ["white"]]),
        ("magento.csv", [[], ["Linen"]]),
        ("etsy.csv", [[], ["pewter"]]),
        ("prestashop.csv", [[], ["Varnes"]]),
        ("akeneo.csv", [[], ["blue"]]),
        ("ebay.csv", [[], []]),
        ("amazon_flat_file.txt", [[], []]),
        ("woocommerce.csv", [["Alva", "89", "Red", "Green"], []]),
        ("shopify_packed.csv", [["Bag", "Acme", "-10°C", "+5°C", "90.00", "green", "gray", "red"], []]),
    ],
)
def test_only_a_products_facts_must_be_stated(cli, cases, name, missing):
    results = list(map(json.loads, cli("check", cases / name)[1].splitlines()))
    assert [result["missing"] for result in results] == missing
    assert [result["unsupported"] + result["problems"] for result in results] == [[], []]
    assert results[0]["text"]
    assert not {"<", "\\"} & set(results[0]["text"])


def test_magentos_export_gives_its_products(data):
    products = read_examples(data / "catalogues/luma_magento_export.csv")
    plain = read_examples(data / "catalogues/luma.csv")
    assert [each.id for each in products] == [each.id for each in plain]
    values = [(slot["slot"], slot["value"]) for slot in products[0].table]
    assert [value for name, value in values if name in ("name", "material", "color")] == [
        *("Chaz Kangeroo Hoodie", "Wool", "Black", "Gray", "Orange")
    ]
    assert {len(each.references) for each in products} == {1}


def test_variants_are_joined_by_their_parent_and_a_translation_adds_nothing():
    woo = "ID,Type,SKU,Name,Parent,Regular price,Attribute 1 name,Attribute 1 value(s)\n"
    woo += '2,variation,A-R,Alva - Red,id:1,9,Colour,Red\n1,variable,A,Alva,,,Colour,"Red, Blue"\n'
    woo += "3,variation,A-B,Alva - Blue,A,11,Colour,Blue\n4,simple,B,Brio,,5,,\n"
    Path("woo.csv").write_text(woo)
    assert list(map(facts, read_examples("woo.csv"))) == [
        ["name=Alva", "regular price=9", "regular price=11", "colour=Red", "colour=Blue"],
        ["name=Brio", "regular price=5"],
    ]
    Path("m.csv").write_text("sku,store_view_code,name,description,qty\nA,,Lamp,A lamp.,1\nA,fr,Lampe,Une lampe.,\n")
    assert [(facts(each), each.references) for each in read_examples("m.csv")] == [(["name=Lamp"], ["A lamp."])]


@pytest.fixture
def fill(cli, warm_start):
    """Draft, approve all, and export. The model is given the name of the column that it may tell."""

    def run(source, name_column, review="review.csv"):
        flags = ["--only-missing", "--required-columns", name_column, "--num-beams", 1, "--max-new-tokens", 4]
        assert cli("generate", warm_start, source, "--output", review, *flags)[0] == 0
        assert cli("export", review, "--output", "nothing.csv")[0] == 0
        save(review, [row | {"approved": "yes" * bool(row["draft"])} for row in load(review)])
        assert cli("export", review, "--output", "done.csv")[0] == 0
        return [(old, new) for old, new in zip(load(source), load("done.csv"), strict=True) if old != new]

    return run


@pytest.mark.parametrize("review", ["review.csv", "review.xlsx"])
def test_shopifys_export_differs_only_in_the_descriptions(fill, cases, review):
    changed = fill(source := cases / "shopify_signs.csv", "Title", review)
    assert review.endswith("xlsx") or Path("nothing.csv").read_bytes() == source.read_bytes()
    assert load("nothing.csv") == load(source)
    assert [new["Handle"] for _, new in changed] == ["lens", "tray"]
    for old, new in changed:
        assert new == old | {"Body (HTML)": new["Body (HTML)"]}
        assert new["Body (HTML)"].startswith(old["Body (HTML)"] + "<p>")
        assert new["Body (HTML)"].endswith("</p>")


def test_magentos_export_differs_only_in_the_descriptions(fill, data):
    rows = load(data / "catalogues/luma_magento_export.csv")[:80]
    save("in.csv", [row | {"description": ""} if row["sku"].startswith(("MH02", "MH04")) else row for row in rows])
    changed = fill("in.csv", "name")
    assert Path("nothing.csv").read_bytes() == Path("in.csv").read_bytes()
    assert [(new["sku"], new["description"][:3], new | {"description": ""} == old) for old, new in changed] == [
        (sku, "<p>", True) for sku in ("MH02", "MH04")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_comes_back_byte_for_byte(cli, drafted, encoding, ending):
    lines = [
        "sep=;",
        "Our goods",
        "",
        'name;"note" ;size;text',
        '"Café ""Olé""";-10°C; 5 ;',
        "",
        '=1+1;@home;"a;b";"Mine."',
    ]
    Path("a.csv").write_bytes(ending.join(lines).encode(encoding))
    Path("texts.txt").write_text("=A draft.\nAnother.\n")
    assert cli("check", "a.csv", "--encoding", encoding, "--predictions", "texts.txt", "--output", "b.csv")[0] == 0
    assert ";'=A draft.;" in Path("b.csv").read_text(encoding="utf-8")
    assert cli("export", "b.csv", "--output", "c.csv")[0] == 0
    assert Path("c.csv").read_bytes() == Path("a.csv").read_bytes()


def test_export_takes_accepted_texts_and_on_request_ready_ones_and_never_a_faulty_one(cli, drafted, caplog):
    names = ["Approved", "Edited", "Ready", "Faulty", "Rejected", "Changed", "Stale", "Disputed", "Own"]
    save("a.csv", [{"name": name, "size": "5", "description": "Mine." * (name == "Own")} for name in names])
    texts = [f"{name} is {6 if name in ('Faulty', 'Own') else 5}." for name in names]
    rows = drafted("a.csv", texts, "b.csv", "--judge", tiny_judge("judge", "entailment", logit=LUKEWARM))
    edit = {"generated_text": "My 5."}
    changes = [{"approved": "yes"}, edit, {}, {}, {"approved": "no"}, {"size": "7"}, {"size": "7", "approved": "yes"}]
    save("b.csv", [row | change for row, change in zip(rows, [*changes, edit | {"approved": "no"}, {}], strict=True)])
    for flags, ready in (([], ""), (["--ready", "--overwrite"], texts[2])):
        assert cli("export", "b.csv", "--output", "c.csv", *flags)[0] == 0
        assert [row["description"] for row in load("c.csv")] == [texts[0], "My 5.", ready, *[""] * 5, "Mine."]
        assert list(load("c.csv")[0]) == ["name", "size", "description"]
    assert "It has 2 approved or edited and 1 ready text(s)" in caplog.text


@pytest.mark.parametrize(
    ("draft", "edit", "exported"),
    [
        ("<script>x</script> & co.", None, "<p>&lt;script&gt;x&lt;/script&gt; &amp; co."),
        ("One.", "One & two.\n\nThree.", "<p>One &amp; two.</p><p>Three."),
        ("One.", 'See <a href="b">it</a>.', '<p>See <a href="b">it</a>.'),
        ("One.", "<p>Mine.</p>", "<p>Mine."),
    ],
)
def test_a_column_of_html_gets_paragraphs_and_keeps_its_pictures(cli, drafted, draft, edit, exported):
    [row] = drafted(save("a.csv", [{"name": "<script>x</script>", "text": "<img src=a.jpg><p>Old.</p>"}]), [draft])
    save("b.csv", [row | {"approved": "yes", "generated_text": edit or draft}])
    cli("export", "b.csv", "--output", "c.csv")
    assert load("c.csv")[0]["text"] == f"<img src=a.jpg>{exported}</p>"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["in.csv", "--output", "c.csv"], "has none of irltt's columns"),
        (["1.csv", "--output", "c.jsonl"], "writes a .csv, .tsv or .xlsx"),
        (["1.csv", "--output", "c.csv", "--ready"], "has no verdicts"),
        (["1.csv", "--output", "bare.csv"], "bare.csv: is there already"),
    ],
)
def test_a_mistaken_export_names_the_cause(cli, generate, words, cause):
    generate("in.csv", "1.csv")
    status, _, error = cli("export", *words)
    assert (status, cause in error) == (2, True)


def test_ebays_variations_join_the_listing_above_them():
    rows = "*Action,CustomLabel,*Title,Relationship,*StartPrice,*Quantity\nAdd,A,Alva,,,\n"
    Path("e.csv").write_text(rows + ",A1,,Variation,9,1\n,A2,,Variation,11,1\nAdd,B,Brio,,5,1\n")
    assert [[slot["value"] for slot in each.table] for each in read_examples("e.csv")] == [
        ["Alva", "9", "11"],
        ["Brio", "5"],
    ]


def test_two_knives_with_the_same_handle_stay_two():
    Path("k.csv").write_text("sku,name,handle,stock,cost\n1,Alva,oak,3,9\n2,Brio,oak,4,9\n")
    assert list(map(facts, read_examples("k.csv"))) == [["name=Alva"], ["name=Brio"]]


def test_a_variants_own_draft_is_judged_and_exported_by_itself(cli):
    rows = [
        {"sku": "A", "name": "Alva", "parent": "", "stock": 1, "description": "Alva is a lamp."},
        {"sku": "A-R", "name": "Alva - Red", "parent": "A", "stock": 1, "description": "Alva is red."},
    ]
    rows = [row | {"approved": mark, "draft": row["description"]} for row, mark in zip(rows, ["", "yes"], strict=True)]
    assert cli("export", save("old.csv", rows), "--output", "out.csv")[0] == 0
    assert [row["description"] for row in load("out.csv")] == ["", "Alva is red."]
