"""Files as shops, spreadsheets and data sets publish them."""

import json

import openpyxl
import pytest

from irltt import load_tables
from irltt.errors import InputError
from irltt.recipe.schema import load_recipe
from irltt.recipe.splits import load_splits
from irltt.sheets.sheet import Sheet, read_examples
from irltt.tables.io.roles import read_roles


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write_file


def told(example):
    """The slots as text, with a question mark after those that are context."""
    return [f"{slot['slot']}={slot['value']}{'?' * ('role' in slot)}" for slot in example.table]


def tables(source, **options):
    return list(map(told, read_examples(source, **options)))


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save("a.xlsx")
    return "a.xlsx"


def webnlg(*entries, triples=("Oslo | river | Akerselva",)):
    listed = "".join(f"<mtriple>{triple}</mtriple>" for triple in triples)
    texts = ["".join(f'<lex lang="{lang}">{text}</lex>' for lang, text in entry.items()) for entry in entries]
    body = "".join(f'<entry eid="Id1" category="City">{listed}{lex}</entry>' for lex in texts)
    return f"<benchmark><entries>{body}</entries></benchmark>"


@pytest.mark.parametrize(
    ("encoding", "name", "text"),
    [
        ("cp1251", "Пётр", "Пётр работает в Самаре."),
        ("gbk", "王五", "王五在广州工作。"),
        ("cp932", "田中", "田中さんは東京に住んでいます。"),
        ("cp1256", "أحمد", "أحمد يعيش في القاهرة."),
        ("cp1252", "Café", "The Café’s coffee costs £5."),
        ("cp1250", "Łukasz", "Łukasz mieszka w Gdańsku."),
        ("cp1253", "Νίκος", "Ο Νίκος μένει στην Αθήνα."),
        ("koi8-r", "Пётр", "Пётр работает в Самаре."),
        ("utf-16", "Zoë", "Zoë."),
        ("utf-16-le", "Zoë", "Zoë."),
    ],
)
def test_a_file_that_is_not_utf_8_is_read_with_one_note(write, cli, caplog, encoding, name, text):
    write("a.csv", f"name,text\n{name},{text}\n".encode(encoding))
    result = json.loads(cli("check", "a.csv", "--predictions", "a.csv")[1])
    assert (result["text"], result["missing"]) == (text, [])
    (message,) = [message for message in caplog.messages if "--encoding" in message]
    assert f"is read as {encoding.replace('gbk', 'gb18030')};" in message


@pytest.mark.parametrize("value", ["é", "Ã©", "+AGE-", "~{<:Ky~}", "<meta charset=windows-1252>é", "x" * 99])
def test_utf_8_is_read_as_it_is_and_without_a_note(write, caplog, value):
    padding = "plain\n" * 40_000 * (len(value) == 1)  # more than chardet looks at by default
    assert tables(write("a.csv", f"name\n{padding}{value}\n"))[-1] == [f"name={value}"]
    assert caplog.messages == []


def test_a_named_encoding_needs_no_note_and_must_fit(write, caplog):
    assert tables(write("a.csv", "name\nRīga\n".encode("cp1257")), encoding="cp1257") == [["name=Rīga"]]
    assert tables(write("b.csv", "name\nRīga\n".encode("utf-8-sig")), encoding="utf8") == [["name=Rīga"]]
    assert caplog.messages == []
    write("mixed.csv", b"name\n" + "Zoë\n".encode() * 5000 + "André\n".encode("cp1252"))
    with pytest.raises(InputError, match="mixed.csv, line 5002: is not utf-8 text"):
        tables("mixed.csv", encoding="utf-8")


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("<p style='margin: 14px'>Oak &amp; ash</p><ul><li>9&nbsp;cm</li><li>red</li></ul>", "Oak & ash\n\n9 cm\nred"),
        ("<style>p {top: 0}</style><P><b>O</b>ak, 2 m<sup>2</sup><BR/>if a < b", "Oak, 2 m2\nif a < b"),
        ("Oak &amp; ash, R&D", "Oak & ash, R&D"),
        ("One._x000D_\nTwo._x000D_Three.", "One.\nTwo.\nThree."),
        ("<!-- wp:image 14 --><figure><figcaption>Oak</figcaption></figure>", "Oak"),
        ("<o:p>Oak</o:p>", "Oak"),
        ("<html><body><p>Oak</p></body></html><p>Ash</p>", "Oak\n\nAsh"),
        *((text, text) for text in ("a < b and c > d", "a <b and c> d", "<unk> & <ann@example.com>", "Use a <br>.")),
    ],
)
def test_a_description_is_read_as_its_text_from_any_source(write, cli, written, text):
    flat = {"tag": "a <br>", "text": written}
    for source in (
        flat,
        {"table": {"tag": "a <br>"}, "references": [written]},
        workbook([list(flat), [*flat.values()]]),
    ):
        assert [(told(example), example.references) for example in read_examples(source)] == [(["tag=a <br>"], [text])]
    if "_x000D_" not in written:
        write("texts.jsonl", json.dumps({"text": written}))
        assert json.loads(cli("check", "a.xlsx", "--predictions", "texts.jsonl")[1])["text"] == text


SHOPIFY = """\
Handle,Title,Body (HTML),Tags,Status,Option1 Name,Option1 Value,Variant SKU,Variant Price,Image Src,Cost per item,Wood
bowl,Bowl,<p>A bowl.</p>,sale,active,Size,S,B-1,9.00,a.jpg,2.00,elm
bowl,,,,,,L,B-2,14.00,,3.00,
peg,Peg,,,active,Title,Default Title,P-1,1.00,,0.20,
bowl,,,,,,,,,b.jpg,,
"""
NEWER_NAMES = {"Handle": "URL handle", "Body (HTML)": "Description", "Image Src": "Product image URL"}


@pytest.mark.parametrize("renamed", [{}, NEWER_NAMES, {"Body (HTML)": "Body （HTML）"}])
def test_a_shop_export_gives_a_table_for_each_product(write, renamed):
    header, rows = SHOPIFY.split("\n", 1)
    bowl, peg = read_examples(write("a.csv", ",".join(renamed.get(n, n) for n in header.split(",")) + "\n" + rows))
    prices = ["variant price=9.00", "variant price=14.00"]
    assert told(bowl) == ["title=Bowl", "tags=sale?", "size=S", "size=L", *prices, "wood=elm"]
    assert (bowl.id, bowl.references) == ("bowl", ["A bowl."])
    assert (peg.id, told(peg), peg.references) == ("peg", ["title=Peg", "variant price=1.00"], [])


def test_the_fields_of_shopifys_own_apps_are_dropped():
    fields = {
        "Wood (product.metafields.custom.wood)": "elm",
        "Related (product.metafields.shopify--discovery.x)": "cup",
    }
    assert tables({"Handle": "peg", "Variant Price": "1", **fields}) == [["Variant Price=1", "Wood=elm"]]


def test_the_users_roles_win_in_a_shop_export(write):
    roles = read_roles(context_columns="Variant SKU", ignore_columns=["Option1 Value", "Image Src", "Variant Price"])
    expected = ["title=Bowl", "tags=sale?", "variant sku=B-1?", "variant sku=B-2?", "wood=elm"]
    assert tables(write("a.csv", SHOPIFY), given=roles)[0] == expected


@pytest.mark.parametrize(
    ("outer", "description"),
    [
        (
            "<rss {}><channel><title>Shop</title><item>{}</item></channel></rss>",
            "<g:description>A peg.</g:description>",
        ),
        ("<rss {}><channel><item>{}</item></channel></rss>", "<description><![CDATA[<p>A peg.</p>]]></description>"),
        (
            '<feed xmlns="http://www.w3.org/2005/Atom" {}><entry><id>urn:1</id>{}</entry></feed>',
            '<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">A <b>peg</b>.</div></content>',
        ),
    ],
)
def test_a_feed_gives_a_table_for_each_item(write, outer, description):
    item = (
        f"<g:id>P1</g:id><title>Peg</title><g:title>Peg</g:title><link>https://shop.invalid/p</link>{description}"
        "<g:color>red</g:color><g:color>blue</g:color><g:price>1 EUR</g:price><g:condition>new</g:condition>"
        "<g:shipping><g:price>5 EUR</g:price></g:shipping><g:image_link>p.jpg</g:image_link>"
        "<g:ads_redirect>p.html</g:ads_redirect><g:product_detail>"
        "<g:attribute_name>wood</g:attribute_name><g:attribute_value>elm</g:attribute_value></g:product_detail>"
    )
    name = "a.atom" if "<feed" in outer else "a.rss" if "CDATA" in description else "a.xml"
    (peg,) = read_examples(write(name, outer.format('xmlns:g="http://base.google.com/ns/1.0"', item)))
    assert told(peg) == ["title=Peg", "color=red", "color=blue", "price=1 EUR", "condition=new?", "wood=elm"]
    assert (peg.id, peg.references) == ("P1", ["A peg."])


@pytest.mark.parametrize(
    ("entries", "language", "references", "is_noted"),
    [
        ([{"": "A."}], None, [["A."]], False),
        ([{"ru": "Р."}], None, [["Р."]], False),
        ([{"ru": "Р."}, {"ru": "Р.", "en": "E."}], None, [[], ["E."]], True),
        ([{"ru": "Р.", "": "E."}], None, [["E."]], True),
        ([{"en-GB": "A.", " ": "B.", "EN": "C."}], None, [["A.", "B.", "C."]], False),
        ([{"ru": "Р.", "en": "E."}], "ru", [["Р."]], False),
    ],
)
@pytest.mark.parametrize("attribute", ["lang=", "xml:lang="])
def test_webnlg_is_read_in_one_language(write, caplog, entries, language, references, is_noted, attribute):
    write("a.xml", webnlg(*entries).replace("lang=", attribute))
    assert list(load_tables("a.xml", language=language)["references"]) == references
    assert ("has texts in ru, en; reading those in en; choose with --language" in caplog.text) == is_noted


def test_webnlg_on_the_hub_keeps_its_entries_and_test_categories_apart():
    record = {"eid": "Id1", "modified_triple_sets": {"mtriple_set": [["a | b | c"]]}, "test_category": "unseen"}
    record["lex"] = {"text": ["E.", "Р."], "lang": ["en", "ru"]}
    rows = load_tables([record, record], language="ru")
    assert [(row["id"], row["references"], row["test_category"]) for row in rows] == [
        (id, ["Р."], "unseen") for id in ("Id1", "Id1#2")
    ]
    with pytest.raises(InputError, match="unknown language 'cy'; choose from en, ru"):
        load_tables(record, language="cy")


def test_darts_table_context_is_no_value(write):
    triples = ["[TABLECONTEXT] | [TITLE] | Rivers", "[TABLECONTEXT] | NAME | Lo", "Lo | IN | [TABLECONTEXT]"]
    for source in (write("a.xml", webnlg({}, triples=triples)), {"tripleset": [t.split(" | ") for t in triples]}):
        (example,) = read_examples(source)
        assert told(example) == ["[TITLE]=Rivers?", "NAME=Lo"]
        assert not any("subject" in slot for slot in example.table)
    assert tables({"tripleset": [t.lower().split(" | ") for t in triples]}) == [["[title]=rivers?", "name=lo"]]


def test_a_dialogue_act_is_context():
    assert tables({"meaning_representation": "goodbye()", "target": "Bye."}) == [["act=goodbye?"]]
    act = "verify_attribute(name[Go (2)], genres[puzzle, sport], has_multiplayer[])"
    expected = ["act=verify_attribute?", "asks about=has_multiplayer?", "name=Go (2)", "genres=puzzle, sport"]
    assert tables({"mr": act, "ref": "Hi."}) == [expected]


def test_tottos_hidden_references_are_none():
    table = [[{"value": "5", "is_header": False, "column_span": 1, "row_span": 1}]]
    record = {"table": table, "highlighted_cells": [[0, 0]], "sentence_annotations": {"final_sentence": ["none"]}}
    assert read_examples(record)[0].references == []


SIZES = [["Bowl", 4, 6, 9], ["Peg", 1, 2, 3]]
SIZE_TABLES = [[f"name={n}", f"size width={w}", f"size depth={d}", f"price={p}"] for n, w, d, p in SIZES]


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([["Name", "Size", None, "Price"], [None, "Width", "Depth"]], ["A1:A2", "B1:C1", "D1:D2"]),
        ([["Stock"], ["Name", "Size", None, "Price"], [None, "Width", "Depth"]], ["A1:D1", "A2:A3", "B2:C2"]),
        ([[None, "Size"], ["Name", "Width", "Depth", "Price"]], ["B1:C1"]),
        ([["Name", "Size", None, "Price"], [None, "Width", "Depth"]], []),
        ([["Exported", "2024-03-01", "by Bo"], ["Name", "Size width", "Size depth", "Price"]], []),
        ([["Stock", "2024", "by Bo", "page 1"], ["Name", "Size width", "Size depth", "Price"]], []),
        ([["Stock", "Oslo", "Bo"], ["Shelf", "B", "left"], ["Name", "Size width", "Size depth", "Price"]], []),
    ],
)
def test_headers_over_two_rows_and_under_wide_titles(write, top, merged):
    assert tables(workbook(top + SIZES, *merged)) == SIZE_TABLES
    if not merged:
        lines = [",".join(str(cell or "") for cell in row) for row in top + SIZES]
        assert tables(write("a.csv", "\n".join(lines))) == SIZE_TABLES


@pytest.mark.parametrize(
    ("top", "merged", "names"),
    [
        ([["N", "In", None, "Out"], [None, 2023, 2024, 2024]], "A1:A2 B1:C1", "n, in 2023, in 2024, out 2024"),
        ([["By", None, "Hue"], ["firm", "town", "in", "out"]], "A1:B1 C1:D1", "by firm, by town, hue in, hue out"),
        (
            [["N", "Size"], [None, "In", None, "Out"], [None, "w", "d", "w"]],
            "A1:A3 B1:D1 B2:C2",
            "n, size in w, size in d, size out w",
        ),
        ([[None, "Stock"], [None, "name", "w", "d"]], "B1:D1", "name, w, d"),
        ([["Exported", "2024-03-01", "by Bo"], ["item", "wood", "hue", "oil"]], "", "item, wood, hue, oil"),
    ],
)
def test_headers_above_columns_of_words(write, top, merged, names):
    names = names.split(", ")
    body = [[None] * (4 - len(names)) + list(row[: len(names)]) for row in ("abcd", "efgh")]
    assert tables(workbook(top + body, *merged.split())) == [
        [f"{name}={value}" for name, value in zip(names, row, strict=False)] for row in ("abcd", "efgh")
    ]


def test_a_heading_between_rows_is_reported(write, caplog):
    tables(workbook([["name", "wood"], ["Bowl", "elm"], ["Small things"], ["Peg", "ash"]], "A3:B3"))
    assert caplog.messages == [
        "a.xlsx, row 3: is one merged cell, and is read as a table; remove it if it is a heading"
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name\nHopper,Grace\nTuring,Alan\n", "line 2: is split at an unquoted comma"),
        ("a.csv", 'n, name, by\n1, "Cup, Lo\n2, Peg, Lo\n3, Pan 9", Lo\n', "line 2: a quotation mark joins 3 lines"),
        ("a.csv", "Item,Cost\nitem_sku,unit_price\nA1,12\nA2,13\n", "line 2: is read as a table; if it holds units"),
        ("a.csv", "Exported,2024-03-01\nitem,wood\nPeg,ash\n", "if it is the header, remove the lines above it"),
        ("a.csv", "town,2023,2024\nOslo,4,5\nLund,6,7\n", None),
        ("a.json", '{"ok": 1, "data": {"goods": [{"name": "Peg"}]}}', "'data.goods' is read as part of one table"),
        ("a.json", '{"meta": {"page": 1}, "data": {"goods": [{"name": "Peg"}]}}', "'data.goods' is read as part of"),
        ("a.json", '{"p1": {"sizes": [{"w": 1}]}, "p2": {"sizes": [{"w": 2}]}}', None),
        ("a.csv", "Stock\n\nitem,wood\nPeg,ash\n", "line 3: taking this as the header"),
    ],
)
def test_a_doubtful_file_is_read_with_a_note(write, caplog, name, content, message):
    tables(write(name, content))
    assert message in caplog.messages[0] if message else not caplog.messages


def test_a_merged_cell_holds_for_each_of_its_rows(write):
    rows = [["name", "maker"], ["Bowl", "Lo"], ["Peg"], [], ["Cup"]]
    assert tables(workbook(rows, "B2:B4")) == [["name=Bowl", "maker=Lo"], ["name=Peg", "maker=Lo"], ["name=Cup"]]


def test_a_second_header_is_named_and_can_be_skipped(write, cli, caplog):
    write("a.csv", "name,depth,text\nItem,Depth in cm,For the shop\nBowl,4,A bowl.\nPeg,1,A peg.\n")
    assert len(cli("data", "convert", "a.csv")[1].splitlines()) == 3
    assert (
        "line 2: is read as a table; if it holds units or is a second header, skip it with --skip-rows 1" in caplog.text
    )
    caplog.clear()
    assert len(cli("data", "convert", "a.csv", "--skip-rows", 1)[1].splitlines()) == 2
    recipe = load_recipe(
        write("r.yaml", "model: pointer-generator\nskip_rows: 1\ndata: {train: a.csv}\nstages: {mle: {}}")
    )
    assert [example.references for example in load_splits(recipe).train] == [["A bowl."], ["A peg."]]
    assert len(load_tables("a.csv", skip_rows=1)) == 2
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('name,lore\nBowl,"Deep.\nElm, oiled"\n', [["name=Bowl", "lore=Deep.\nElm, oiled"]]),
        ('name,lore\nBowl,"Deep.\n1,500 made"\n', [["name=Bowl", "lore=Deep.\n1,500 made"]]),
        ("Stock\nname, wood\nBowl, elm\nPeg, ash\n", [["name=Bowl", "wood=elm"], ["name=Peg", "wood=ash"]]),
        ('who\n"Hopper, Grace"\n', [["who=Hopper, Grace"]]),
    ],
)
def test_sound_files_that_resemble_faulty_ones_are_read(write, content, expected):
    assert tables(write("a.csv", content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.tsv",
            'n\tname\tby\n1\t"Big cup\tLo\n2\tPeg\tLo\n3\tPan 9"\tLo\n',
            "line 2: a quotation mark joins 3 lines",
        ),
        ("a.csv", 'n,name,by\n0,Cup,Lo\n1,"Big cup,Lo\n2,Pan 9",Lo\n', "line 3: a quotation mark joins 2 lines"),
        ("a.csv", 'n;name;by\n1;"Cup;Lo\n2;Pan;9"\n', "line 2: a quotation mark joins 2 lines"),
        ("a.csv", "city\nRome\nOslo, Norway\nLund, Sweden\n", "line 3: has an unquoted comma"),
        ("a.csv", "price\n12,50\n9,99\n", "line 2: has an unquoted comma"),
        ("a.csv", "mr,ref\nname[Go],Go.\nname Up,Up.\n", r"line 3: expected 'slot\[value\]"),
        ("a.json", '{"entries": [{"1": {"modifiedtripleset": []}}]}', "is WebNLG's JSON; name its XML files"),
        ("a.csv", "city\nOslo, Norway\nLund, Sweden\n", "line 2: has an unquoted comma"),
        ("a.csv", "Id,name,ID\n1,Peg,P1\n", r"'Id' \(column 1\) and 'ID' \(column 3\) could each be the id"),
        ("a.json", '{"id": 1, "name": "Peg", "ID": "P1"}', "'id' and 'ID' could each be the id"),
        ("a.json", '{"2-1.html.csv": [["Lo won most.", [0], "Cup", "[ENT] won most."]]}', "LogicNLG.*cannot describe"),
        ("a.jsonl", '{"table": "[[1]]", "ref": "Lo won.", "linked_columns": "[0]"}', "LogicNLG.*cannot describe"),
        ("a.csv", "name,text\nPeg," + "<b>A peg. " * 300, "line 2: the HTML in .* is nested too deeply"),
        ("a.xml", "<products><product/></products>", "is neither WebNLG's XML nor an RSS or Atom feed"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_examples(write(name, content))


def test_a_catalogues_own_description_is_no_reference(write, caplog):
    catalogue = {"description": "Ours.", "goods": [{"name": "Peg", "text": "A peg."}, {"name": "Cup"}]}
    assert [example.references for example in read_examples(write("a.json", json.dumps(catalogue)))] == [["A peg."], []]
    catalogue["goods"].pop(0)
    assert tables(write("a.json", json.dumps(catalogue))) == [["goods.name=Cup"]]
    assert "is read as one table; if 'goods' holds the tables" in caplog.text


def test_aliases_that_are_given_twice_are_merged(write):
    write("a.yaml", "wood:\n  elm: [elmen]\n  elm: ulmus\nwood:\n  ash: [ashen]\nWood:\n  Elm: [wych]\n")
    (slot,) = read_examples({"wood": "elm"}, read_roles(aliases="a.yaml"))[0].table
    assert (slot["aliases"], slot["contrary"]) == (["elmen", "ulmus", "wych"], ["ashen"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,name\nP7,Peg,stray\nP8,Cup\n"),
        ("a.csv", "name,ID\n,P7\nCup,P8\n"),
        ("a.csv", "id,slot,value\nP7,name,Peg,stray\nP8,name,Cup\n"),
        ("a.jsonl", '{"id": "P7", "table": [{"slot": "a"}]}\n{"id": "P8", "name": "Cup"}\n'),
    ],
)
def test_a_failed_row_keeps_its_id(write, name, content):
    assert [(entry.id, bool(entry.error)) for entry in Sheet(write(name, content))] == [("P7", True), ("P8", False)]


@pytest.mark.parametrize(
    ("content", "slots"),
    [
        ("name,text,missing,unsupported,problems,error\nPeg,Hi.,Peg,,,\n", []),
        ("name,text,missing,unsupported,problems\nPeg,Hi.,Peg,,cut_off; loops\n", []),
        ("name,error,text,generated_text,missing,unsupported,problems,error\nPeg,0.1,,Hi.,Peg,,,\n", ["error=0.1"]),
        ("name,text,missing,unsupported,problems\nPeg,Hi.,lid,,\n", ["missing=lid"]),
        ("name,text,missing,unsupported,problems,error\nPeg,Hi.,,,leaks,2\n", ["problems=leaks", "error=2"]),
    ],
)
def test_the_columns_that_generate_adds_are_told_from_the_users(write, content, slots):
    assert tables(write("a.csv", content)) == [["name=Peg", *slots]]
