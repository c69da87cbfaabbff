"""Give the English names of the country whose ISO 3166 code a slot holds."""

import re
from functools import lru_cache

from irltt.tables.example import Slot
from irltt.tables.linearize import column_words

_HOLDS_A_COUNTRY = re.compile(r"countr(?:y|ies)|\b(?:nation|nationality|citizenship|made in|iso ?3166)")
_MAY_HOLD_ONE = re.compile(r"\b(?:origin|cc|iso ?2?)$")  # three letters are more likely an airport or a currency
# The names in everyday use that the standard lacks.
_USUAL = {
    "AE": "UAE", "BN": "Brunei", "CD": "Democratic Republic of the Congo,DR Congo,DRC", "CI": "Ivory Coast",
    "CV": "Cape Verde", "FK": "Falkland Islands", "FM": "Micronesia", "GB": "UK,Britain,Great Britain", "KR": "Korea",
    "MM": "Burma", "MO": "Macau", "NL": "Holland", "PS": "Palestine", "RU": "Russia", "TL": "East Timor",
    "TR": "Turkey", "US": "US,USA", "VA": "Vatican,Vatican City,Holy See",
}  # fmt: skip


def country_names(slot: Slot) -> tuple[str, ...]:
    """Return none unless the column's name says that its codes are countries: `DE` is also Delaware.

    Example:
        >>> [country_names({"slot": name, "value": "NO", "row": 1}) for name in ("country", "state")]
        [('Norway', 'Kingdom of Norway'), ()]
    """
    value = slot["value"]
    return _names(slot["slot"], value) if 1 < len(value) < 4 and value.isalpha() else ()


@lru_cache(maxsize=4096)
def _names(name: str, code: str) -> tuple[str, ...]:
    words = column_words(name)
    if not (_HOLDS_A_COUNTRY.search(words) or (len(code) == 2 and _MAY_HOLD_ONE.search(words))):
        return ()
    from pycountry import countries  # slow to import

    code = "GB" if code.upper() == "UK" else code
    if not (country := countries.get(alpha_2=code) or countries.get(alpha_3=code)):
        return ()
    names = [getattr(country, kind, "") for kind in ("common_name", "name", "official_name")]
    names += _USUAL.get(country.alpha_2, "").split(",")
    return tuple(dict.fromkeys(name for name in names if name and "," not in name))  # not "Korea, Republic of"
