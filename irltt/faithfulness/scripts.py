"""What the matcher knows about writing systems: which have no spaces, and what is attached to a word or marked on it.

The character classes are Unicode's own, in the syntax of the `regex` package.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# Thai, Lao, Khmer and Burmese. Like Chinese and Japanese, they put no spaces between words.
SOUTHEAST_ASIAN = r"\p{Line_Break=Complex_Context}"
UNSPACED = rf"[[\p{{scx=Han}}\p{{scx=Hiragana}}\p{{scx=Katakana}}{SOUTHEAST_ASIAN}]&&[\p{{L}}\p{{Nl}}]]"
_VOWEL_BEFORE = r"\p{Logical_Order_Exception}"
_VOWEL_AFTER = "[\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3]"
# The smallest piece of such a script that can be a word: a character with the vowels and marks written around it.
CLUSTER = rf"{_VOWEL_BEFORE}?{UNSPACED}[\p{{M}}\uff9e\uff9f{_VOWEL_AFTER}]*"
INSIDE_CLUSTER = rf"(?<={SOUTHEAST_ASIAN})(?=\p{{M}}|{_VOWEL_AFTER})|(?<={_VOWEL_BEFORE})(?={SOUTHEAST_ASIAN})"
# These scripts attach their short words to anything, even to a figure or a Latin name.
AFFIXING = r"[[\p{Hangul}\p{scx=Arabic}\p{Hebrew}]&&\p{L}]"

_BEYOND_ALPHABETS = re.compile("[^\x00-\u0482\u1e00-\u20cf\u2100-\u2bff]")
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th"}
    | {"\u06cc": "\u064a", "\u06a9": "\u0643", "\u0671": "\u0627"}  # variants of the Arabic yeh, kaf and alef
)
_SIGNS = str.maketrans("\u066b\u066c．：－／", ".,.:-/")
_OTHER_DIGIT_OR_SIGN = re.compile(f"[^\\D0-9]|[{''.join(map(chr, _SIGNS))}]")
# Accents, Hebrew and Arabic vowel marks, the Arabic stretching stroke, and selectors of a glyph's variant.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u0640\ufe00-\ufe0f]")

# Many a Korean particle has one form after a consonant and another after a vowel.
_KOREAN_ENDING = r"""(?x) (?<=.) (?:들|님|씨)?
    (?: 에게서?|에서?|한테|께서?|부터|까지|보다|처럼|마다|밖에|조차|하고|만큼|짜리|의|도|만
      | (?<=\p{hst=LVT}) (?:은|이나?|을|과|이랑|으로[서써]?)
      | (?<=\p{hst=LV}) (?:는|가|를|와|나|랑)
      | 로[서써]? ){0,3}
    (?: 입니다|인데|인|이에요|예요|이?(?:다|며|고|자|지만|므로|라고|라는|란|라서?)|(?:이었|였)\p{Hangul}{1,4} )? $"""
# A short word may just start with the letter of a prefix, as Karim does beside Rim, so enough of the word must be left.
_SEMITIC_PREFIXES = (
    "[وف]?[بك]?(?=ال..)",  # "and", "so", "in" and "as" before the article
    "[وف]?(?:[بك]?ال|لل)(?=..)",  # the same with the article
    "و(?=...)",
    "و?[بل](?=...)",
    "(?:ف|و?ك)(?=....)",
    "ו?ש?[בכלמ]?(?=...)",  # Hebrew
    "ו?ש?מ?ה(?=...)",
)


@cache
def pattern(source: str) -> "regex.Pattern[str]":
    """Compile a pattern with `regex`, which knows Unicode's properties but is slower to start and to run than `re`."""
    import regex

    return regex.compile(source, regex.VERSION1)


def beyond_alphabets(text: str) -> bool:
    """Tell whether the text has more than Latin, Greek and Cyrillic letters, punctuation and symbols."""
    return not text.isascii() and bool(_BEYOND_ALPHABETS.search(text))


def is_unspaced(text: str) -> bool:
    """Tell whether the text is in a script without spaces, rather than one that only quotes a few such characters."""
    return beyond_alphabets(text) and len(pattern(UNSPACED).findall(text)) > len(text.split())


def fold(word: str) -> str:
    """Return `word` in lower case, and without accents or vowel marks that a writer may leave out."""
    if word.isascii():
        return word.lower()
    decomposed = unicodedata.normalize("NFKD", word.casefold().translate(_LETTERS))
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", decomposed))


def with_ascii_digits(text: str) -> str:
    """Write the digits of any script, and the signs that go between them, in ASCII. No character changes its place."""
    if text.isascii() or not _OTHER_DIGIT_OR_SIGN.search(text):
        return text
    digits = {ord(sign): str(unicodedata.decimal(sign)) for sign in set(text) if sign.isdecimal()}
    return text.translate(digits | _SIGNS)


@lru_cache(maxsize=4096)
def bare_forms(word: str) -> frozenset[str]:
    """Return what a folded word may be without its Korean particles, or its Arabic or Hebrew prefixes.

    Example:
        >>> sorted(bare_forms("서울에서는"))
        ['서울', '서울에서']
    """
    if not (beyond_alphabets(word) and pattern(AFFIXING).match(word)):
        return frozenset()
    forms = {word[: ending.start()] for ending in pattern(_KOREAN_ENDING).finditer(word, overlapped=True)}
    forms |= {word[found.end() :] for prefix in _SEMITIC_PREFIXES if (found := pattern(prefix).match(word))}
    if merged := pattern("[وف]?لل(?=..)").match(word):  # after "to", the article loses its first letter
        forms.add("ال" + word[merged.end() :])
    return frozenset(forms - {word})
