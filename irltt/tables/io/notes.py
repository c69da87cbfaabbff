"""Tell the user what a reader had to assume about a file, such as its encoding or where its header is."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


def note(place: object, message: str) -> None:
    logger.warning("%s: %s", place, message)


@contextmanager
def each_note_once() -> Iterator[None]:
    """Drop the notes that repeat an earlier one. A command may read the same file several times."""
    given = set()

    def is_new(record: logging.LogRecord) -> bool:
        repeated = record.getMessage() in given
        given.add(record.getMessage())
        return not repeated

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
