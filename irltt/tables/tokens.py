"""Join a text that a corpus gives as a list of its words, as RotoWire does."""

import re

_SHOWS_A_SENTENCE = frozenset(". , ! ? ; 。 ， the a an is was of in and".split())
_NEEDLESS_SPACE = re.compile(r" (?=[.,;:!?%)\]](?: |$)|(?:n't|'(?:s|re|ve|ll|d|m))\b)|(?<=[(\[$£]) ")


def joined_if_tokens(texts: list[str]) -> list[str]:
    """Return the texts as they are, unless they are the words of one text.

    Example:
        >>> joined_if_tokens(["Ada", "'s", "team", "won", "."]), joined_if_tokens(["red", "ruby", "scarlet"])
        (["Ada's team won."], ['red', 'ruby', 'scarlet'])
    """
    if len(texts) < 3 or _SHOWS_A_SENTENCE.isdisjoint(texts) or 5 * sum(" " in text for text in texts) > len(texts):
        return texts
    return [_NEEDLESS_SPACE.sub("", " ".join(texts))]
