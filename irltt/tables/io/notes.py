"""Tell the user what a reader had to assume about a file, such as its encoding or where its header is."""

import logging

logger = logging.getLogger(__name__)


def note(place: object, message: str, level: int = logging.WARNING) -> None:
    logger.log(level, "%s: %s", place, message)


class Notes:
    """Gives each note once, however often the rows that cause it are gone through."""

    def __init__(self) -> None:
        self._given: set[tuple[str, str]] = set()

    def __call__(self, place: object, message: str, level: int = logging.WARNING) -> None:
        if (str(place), message) not in self._given:
            self._given.add((str(place), message))
            note(place, message, level)
