"""Tell what kind of thing a column holds, from its name and its values. The rules are data, in `kinds.yaml`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import yaml

from irltt.tables.linearize import slot_words

SETTINGS = "a shop's settings"

_NAMES = re.compile(r"(?:(?:full|product|item|model|article|page) )?(?:name|title)(?: id)?|product|item|model")
_LONGEST = 300  # characters of a name or a value that the patterns see


@cache
def _rules() -> dict[str, Any]:
    return yaml.load(files("irltt.tables").joinpath("kinds.yaml").read_text(encoding="utf-8"), yaml.BaseLoader)


@lru_cache(4096)
def _spellings(name: str) -> tuple[str, str]:
    """Give a name in plain words, with and without what stands in brackets."""
    words = slot_words(name[:_LONGEST])
    whole, bare = (" ".join(re.findall(r"[^\W\d]+|\d+", each)) for each in (words, re.sub(r"\(.*\)", "", words)))
    return whole, bare


def _has_name(name: str, patterns: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, words) for pattern in patterns for words in _spellings(name))


@lru_cache(4096)
def is_listed(name: str, section: str) -> bool:
    """Tell whether one of the patterns in a section of `kinds.yaml` matches the name."""
    return _has_name(name, _rules()[section])


def is_subjects_name(name: str) -> bool:
    """Tell whether a column names what its table is about."""
    return bool(_NAMES.fullmatch(slot_words(name)))


@lru_cache(4096)
def bookkeeping(name: str, values: Sequence[str] = (), in_a_shop: bool = False) -> str | None:
    """Say what kind of bookkeeping a column holds, if it does. Without `values`, only a telling name counts.

    Example:
        >>> bookkeeping("Wholesale price"), bookkeeping("stock", ("12", "0")), bookkeeping("stock", ("walnut",))
        ('costs', 'stock', None)
    """
    kinds = _rules()["bookkeeping"] | ({SETTINGS: _rules()["settings"]} if in_a_shop else {})
    return next((kind for kind, rules in kinds.items() if any(_fits(rule, name, values) for rule in rules)), None)


def _fits(rule: dict[str, Any], name: str, values: Sequence[str]) -> bool:
    if "names" in rule and not _has_name(name, rule["names"]):
        return False
    if "values" not in rule:
        return True
    return 2 * sum(bool(re.fullmatch(rule["values"], value[:_LONGEST], re.I | re.S)) for value in values) > len(values)


def is_shop_export(first: Mapping[str, str]) -> bool:
    """Tell from the first row, as text by its columns' names, whether a shop's software wrote a file."""
    if any(_has_name(name, ["(url )?handle"]) for name in first) and any(is_listed(n, "shop_marks") for n in first):
        return True
    has_a_key = any(is_listed(name, "product_keys") for name in first)
    return has_a_key and sum(bool(bookkeeping(name, (cell,), True)) for name, cell in first.items()) >= 3
