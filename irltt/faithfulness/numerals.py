"""Read a number, in figures, English words or Chinese numerals, into one spelling: "1,200,000" and "120万" agree."""

import re
from decimal import Decimal

# The powers of ten that words and abbreviations stand for.
SCALES = (
    {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}
    | {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "兆": 12}
    | {"백": 2, "천": 3, "만": 4, "억": 8}
)
FIGURE = r"[0-9]{1,3}(?:[,\u00a0\u202f][0-9]{3})+(?:\.[0-9]+)?(?![0-9])|[0-9]+(?:[.,][0-9]+)*"
_PLAIN_DECIMAL = re.compile(r"[1-9][0-9]*\.[0-9]+")

_SMALL = """
    zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen
""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
NUMBER_WORDS = {word: number for number, word in (*enumerate(_SMALL), *zip(range(20, 100, 10), _TENS, strict=True))}
MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[\s-](?:{'|'.join(_SMALL[1:10])})\b)?|{'|'.join(_SMALL[1:])})\b"
_AND = r"[\s-](?:and[\s-])?"
_BELOW_1000 = rf"(?:(?:a|{_BELOW_100})[\s-]hundred\b(?:{_AND}{_BELOW_100}(?!\shundred))?|{_BELOW_100})"
_LARGE = r"[\s-](?:thousand|[mb]illion)\b"
IN_WORDS = (
    rf"(?:half\sa|a|{_BELOW_100})\sdozen\b"
    rf"|(?:half\sa(?={_LARGE})|a(?={_LARGE})|(?:minus\s)?{_BELOW_1000})(?:{_LARGE}(?:{_AND}{_BELOW_1000})?){{0,3}}"
)

_HAN_DIGITS = str.maketrans("〇零一二三四五六七八九两兩点點", "0012345678922..")
HAN_DIGIT = "[〇零一二三四五六七八九]"
_SHORT_FIGURE = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,2}|[0-9]{1,9})(?:\.[0-9]{1,9})?(?![0-9])"
_COUNT = rf"(?:[一二三四五六七八九两兩]|{_SHORT_FIGURE})"
# A number below ten thousand. It does not run into a word such as 千克 (kilogram) or 百分 (per cent).
_GROUP = (
    rf"(?:[零〇]?{_COUNT}?千(?![克米瓦卡焦葉叶]))?(?:[零〇]?{_COUNT}?百(?![分度货貨]))?"
    r"(?:[零〇]?[一二三四五六七八九1-9]?十)?"
    rf"(?:[零〇]?{_COUNT})?(?:[点點]{HAN_DIGIT}{{1,9}}(?![十分刻]))?"
)
_STARTS = "(?=[零〇]?[0-9一二三四五六七八九两兩十百千])"
HAN_NUMERAL = (
    rf"{HAN_DIGIT}{{4}}(?=年)|(?=[一二三四五六七八九两兩十百千]|{_SHORT_FIGURE}[十百千万萬亿億兆])"
    rf"(?:{_STARTS}{_GROUP}(?:[万萬]?[亿億]|[万萬兆])){{0,3}}(?:{_STARTS}{_GROUP})?"
)
# Measure words. Before one of them, a lone numeral is a number and not a part of a name or an idiom.
_COUNTERS = frozenset(
    "个個岁歳歲年月日天人名位次件台辆輛本枚只条條张張种種款层層階楼樓间間座项項元円米克斤倍度章集つ回"
)


def read_figure(figure: str, power: int = 0) -> str:
    """Normalise a number: 1,000 and 1000.0 become 1000, and 12,50 becomes 12.5. A code such as 007 or 1.2.3 is kept.

    The number is multiplied by ten to the `power`.
    """
    if figure.isdigit() and not power:
        return figure
    if not power and _PLAIN_DECIMAL.fullmatch(figure):
        return figure.rstrip("0").rstrip(".")
    figure = re.sub("[\u00a0\u202f]", " ", "0" * figure.startswith(".") + figure)
    if re.fullmatch(r"[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?", figure):
        figure = re.sub("[, ]", "", figure)
    elif re.fullmatch(r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})", figure):
        figure = figure.replace(".", "")
    if not (parts := re.fullmatch(r"(0|[1-9]\d*)(?:[.,](\d+))?", figure)):
        return figure
    fraction = (parts[2] or "").ljust(power, "0")
    return f"{(parts[1] + fraction[:power]).lstrip('0') or 0}.{fraction[power:].rstrip('0')}".rstrip(".")


def read_words(phrase: str) -> int:
    """Return the number that a match of `IN_WORDS` stands for.

    Example:
        >>> [read_words(phrase) for phrase in ("Forty-two", "a dozen", "two thousand one hundred and five")]
        [42, 12, 2105]
    """
    words, total, group = re.findall(r"\w+", phrase.casefold()), 0, 0
    for word in words:
        if (factor := MULTIPLIERS.get(word, 0)) >= 1000:
            total, group = total + (group or 1) * factor, 0
        else:
            group = (group or 1) * factor if factor else group + NUMBER_WORDS.get(word, 0)
    return (total + group) // (2 if "half" in words else -1 if "minus" in words else 1)


def power_of(scale: str) -> int:
    """Return the power of ten that "million", "bn" or "百万" stands for."""
    scale = scale.casefold()
    return SCALES.get(scale) or sum(SCALES.get(sign, 0) for sign in scale)


def is_han_number(numeral: str, following: str) -> bool:
    """Tell a number from the same characters in a name or an idiom, such as 张三, 一起 or 千万 ("by all means")."""
    return following in _COUNTERS or (len(numeral) > 1 and not re.fullmatch("[百千万萬亿億兆]+", numeral))


def read_han_numeral(numeral: str) -> str:
    """Return a numeral, which may be partly in figures, as `read_figure` would.

    Example:
        >>> [read_han_numeral(numeral) for numeral in ("一百零五", "1億2000万", "二点四万", "一九八五")]
        ['105', '120000000', '24000', '1985']
    """
    parts: list[Decimal] = []  # the number is their sum
    for figure, unit in re.findall(r"(\d*\.?\d+)?([^\d.]?)", numeral.translate(_HAN_DIGITS).replace(",", "")):
        if figure:
            parts.append(Decimal(figure))
        if unit:
            # A small unit multiplies the figure before it. A large one multiplies all that is smaller than itself.
            power, count = SCALES[unit], parts.pop() if figure else Decimal(0)
            while power > 3 and parts and parts[-1] < 10**power:
                count += parts.pop()
            parts.append((count if figure or count else Decimal(1)).scaleb(power))
    return read_figure(f"{sum(parts, Decimal(0)):f}")
