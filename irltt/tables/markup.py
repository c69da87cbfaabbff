"""Read a description that is written in HTML as the text that a browser shows."""

import html
import re
from collections.abc import Iterable, Sequence

from irltt.errors import InputError
from irltt.tables.cells import as_text
from irltt.tables.example import Slot

_INLINE = "a abbr b big cite code del em font i ins mark s small span strike strong sub sup u wbr".split()
_BLOCK = "article blockquote body br center dd div dl dt h[1-6] hr html iframe img li meta ol p pre script".split()
_BLOCK += "figcaption figure footer header o:p section style svg table tbody td th thead tr ul video".split()
_NAME = f"(?:{'|'.join(_INLINE + _BLOCK)})"
# Only HTML's own names count, and only with attributes that have values, so `<unk>` and `a <b and c> d` are not tags.
_TAG = re.compile(rf"</?{_NAME}(?:\s[^<>=]*=[^<>]*|\s*/?)>|<!--[^<>]*-->", re.IGNORECASE)
# A browser passes over a NUL, and over the `</html>` that a pasted page leaves behind. lxml stops at the latter.
_PASSED_OVER = re.compile(r"</html\s*>|\x00", re.IGNORECASE)
_MEDIA = re.compile(r"<img\b[^<>]*>|<(iframe|video|svg)\b.{0,20000}?</\1>", re.IGNORECASE | re.DOTALL)
_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
_MARKUP = re.compile(r"(<(?:script|style|svg)\b.*?</(?:script|style|svg)>|<[^<>]*>)", re.IGNORECASE | re.DOTALL)


def plain_texts(texts: Iterable[str], table: Sequence[Slot] = ()) -> list[str]:
    """Turn the texts that are HTML into plain text. Markup that a text quotes from a value of `table` is not HTML.

    >>> plain_texts(["<p>Oak &amp; <b>ash</b></p><p>9&nbsp;cm</p>", "a < b"])
    ['Oak & ash\\n\\n9 cm', 'a < b']
    """
    texts = list(texts)
    if not _may_be_markup("".join(texts)):
        return texts
    quotable = _quotable(table)
    return [_plain(text, quotable) for text in texts]


def without_words(text: str, table: Sequence[Slot] = ()) -> str:
    """Keep only the markup of a text that is HTML, such as a picture. Of any other text nothing is left.

    >>> without_words("<p>&nbsp;</p><img src=a.jpg>Oak &amp; ash"), without_words("a < b > c")
    ('<p>&nbsp;</p><img src=a.jpg>', '')
    """
    if not is_html(text, table):
        return ""
    pieces = enumerate(_MARKUP.split(text))  # every second one is markup
    return "".join(piece for index, piece in pieces if index % 2 or not html.unescape(piece).strip())


def is_html(text: str, table: Sequence[Slot] = ()) -> bool:
    """Tell whether a text has tags, other than in what it quotes from a value of `table`."""
    return bool(_TAG.search(_unquoted(text, _quotable(table))))


def as_paragraphs(text: str) -> str:
    """Write plain text as HTML.

    >>> as_paragraphs("Oak & ash.\\n\\n9 cm\\nred")
    '<p>Oak &amp; ash.</p><p>9 cm<br>red</p>'
    """
    paragraphs = re.split(r"\n\s*\n", html.escape(text.strip(), quote=False))
    return "".join("<p>" + paragraph.replace("\n", "<br>") + "</p>" for paragraph in paragraphs)


def media_in(markup: str) -> str:
    """Keep only the pictures and videos of a description in HTML."""
    return "".join(media[0] for media in _MEDIA.finditer(markup))


def has_blocks(markup: str) -> bool:
    """Tell whether HTML lays out its own words, in paragraphs, lists, headings or a table."""
    return bool(re.search(r"<(?:p|div|ul|ol|h[1-6]|table|blockquote|pre)[\s>]", markup, re.IGNORECASE))


def _may_be_markup(text: str) -> bool:
    return "<" in text or "&" in text


def _quotable(table: Sequence[Slot]) -> list[str]:
    """A value with paragraphs of its own is another description, and a text that repeats it is HTML too."""
    return [slot["value"] for slot in table if _may_be_markup(slot["value"]) and not has_blocks(slot["value"])]


def _unquoted(text: str, quotable: list[str]) -> str:
    for value in quotable:
        text = text.replace(value, "")
    return text


def _plain(text: str, quotable: list[str]) -> str:
    own_words = _unquoted(text, quotable)
    if _TAG.search(own_words):
        return as_text(_rendered(text))
    if _ENTITY.search(own_words):
        return as_text(_ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\xa0", " "), text))
    return text


def _rendered(text: str) -> str:
    import html_text  # slow to import
    from lxml import etree
    from lxml.html import HTMLParser

    parser = HTMLParser(encoding="utf-8")
    tree = etree.fromstring(_PASSED_OVER.sub("", as_text(text)).encode(), parser)
    if parser.error_log.filter_from_fatals():  # it has dropped the rest of the text
        raise InputError(f"the HTML in {text!r:.40} is nested too deeply; close its tags, or remove them")
    if tree is None:
        return ""
    etree.strip_tags(tree, *_INLINE)  # or the library would put a space at each, as in "m 2" for m<sup>2</sup>
    return html_text.extract_text(tree)
