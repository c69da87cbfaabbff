"""Read XML: the entries of WebNLG and DART, and the items of an RSS or Atom product feed."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from irltt.errors import InputError, reading
from irltt.tables.io.files import read_bytes, read_text
from irltt.tables.io.formats.items import Item, ReadOptions

_FEEDS = ("rss", "feed", "RDF")
_DESCRIPTIONS = ("description", "summary", "content", "encoded")  # the first that an item has is its text
_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_MERCHANT = "{http://base.google.com/ns/1.0}"


class FeedItem(dict[str, list[str]]):
    """The texts of a feed item's elements, by their names. A nested element has a dotted name."""


def read_xml(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a feed, one of WebNLG's files, or all of WebNLG's files in a folder."""
    if path.is_dir():
        if not (files := sorted(path.rglob("*.xml"))):
            raise InputError(f"{path}: is a folder without WebNLG's .xml files; name a file")
        return _with_languages([item for file in files for item in _entries(_parsed(file, options), file, path)])
    root = _parsed(path, options)
    if _name(root) in _FEEDS:
        return _feed_items(root, path)
    if root.find(".//entry") is None and root.tag not in ("benchmark", "entries", "entry"):
        raise InputError(f"{path}: is neither WebNLG's XML nor an RSS or Atom feed; save its tables as CSV or JSON")
    return _with_languages(list(_entries(root, path, path.parent)))


def _parsed(path: Path, options: ReadOptions) -> Element:
    # XML declares its own encoding, so there is nothing to detect.
    content = read_text(path, options.encoding) if options.encoding else read_bytes(path)
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        cure = "mend it, or name its encoding with --encoding (encoding)"
        raise InputError(f"{path}: cannot be read as XML: {error}; {cure}") from error


def _entries(root: Element, path: Path, folder: Path) -> Iterator[Item]:
    """Yield each entry in the form that WebNLG has on the Hub."""
    name = path.relative_to(folder).with_suffix("").as_posix()
    for entry in root.iter("entry"):
        texts = list(entry.iter("lex"))  # later releases put a text into an element of its own
        id = f"{name}/{entry.get('eid')}"  # an eid is meant to be unique only within its file
        record = {
            "eid": id,
            "category": entry.get("category"),
            "modified_triple_sets": {"mtriple_set": [[triple.text for triple in entry.iter("mtriple")]]},
            "lex": [{"text": lex.findtext("text", lex.text), "lang": lex.get("lang", lex.get(_LANG))} for lex in texts],
        }
        yield Item(f"{path}, entry {entry.get('eid')}", record, cells={"id": id})


def _with_languages(items: list[Item]) -> Iterator[Item]:
    """List the languages of all entries in each, so that one language is chosen for the whole source."""
    languages = list(dict.fromkeys(lex["lang"] for item in items for lex in item.record["lex"]))
    for item in items:
        item.record["languages"] = languages
    return iter(items)


def _feed_items(root: Element, path: Path) -> Iterator[Item]:
    # feedparser does not serve here: it keeps only the last of repeated elements, and mixes up nested ones.
    elements = [element for element in root.iter() if _name(element) in ("item", "entry")]
    for number, element in enumerate(elements, 1):
        with reading(path, "a feed"):
            record = _feed_item(element)
        yield Item(f"{path}, item {number}", record)


def _feed_item(element: Element) -> FeedItem:
    item = FeedItem()
    texts: dict[str, str] = {}
    for child in element:
        if _name(child) in _DESCRIPTIONS:
            texts[_name(child)] = texts.get(_name(child)) or _content(child)
        else:
            for name, text in _leaves(child, _name(child)):
                item.setdefault(name, []).append(text)
    item["id"] = [element.findtext(f"{_MERCHANT}id") or "", *item.get("id", []), *item.get("guid", [])]
    item["description"] = [texts[name] for name in _DESCRIPTIONS if texts.get(name)][:1]
    return item


def _leaves(element: Element, name: str) -> Iterator[tuple[str, str]]:
    parts = {_name(child): (child.text or "").strip() for child in element}
    if parts.get("attribute_name") and "attribute_value" in parts:  # a product_detail names its own column
        yield parts["attribute_name"], parts["attribute_value"]
    elif parts:
        for child in element:
            yield from _leaves(child, f"{name}.{_name(child)}")
    else:
        yield name, element.text or ""


def _content(element: Element) -> str:
    """Return an element's text, or its HTML if that stands in the feed as elements."""
    if len(element) == 0:
        return (element.text or "").strip()
    for inner in element.iter():
        inner.tag = _name(inner)
    wrapper = Element("div")
    wrapper.text = element.text
    wrapper.extend(element)
    return ElementTree.tostring(wrapper, "unicode", method="html")


def _name(element: Element) -> str:
    """Return an element's name without its namespace."""
    return element.tag.rpartition("}")[2]
