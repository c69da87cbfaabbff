"""Tell whether a text is in a language that the judge cannot read."""

import re
from collections.abc import Container

import py3langid

_SURE = 15.0  # log-odds against English; a few words of it can look like Basque by about 6


def foreign_language(text: str, hidden: Container[int]) -> str | None:
    """Return the language's code, unless it may be English. Hide the places of values, which are often foreign names.

    Example:
        >>> foreign_language("Le bol est en bambou, et il est fait main.", []), foreign_language("Alva: oak lamp.", [])
        ('fr', None)
    """
    words = re.findall(r"[^\W\d]+", "".join(" " if place in hidden else each for place, each in enumerate(text)))
    ranked = py3langid.rank(" ".join(words))
    return ranked[0][0] if words and ranked[0][1] - dict(ranked)["en"] > _SURE else None
