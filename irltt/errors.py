"""The error for a user's mistake, as opposed to a fault in irltt."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message names the place and the cure."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report whatever a library raises over a damaged file, which can be nearly anything, as that file's fault."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot be read as {kind}: {' '.join(str(error).split()):.200}") from error


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, with the nearest known one or, where they are few, all of them."""
    names = list(known)
    hint = ""
    if nearest := get_close_matches(str(name), names, n=1):
        hint = f"; did you mean {nearest[0]!r}?"
    elif 0 < len(names) <= 15:
        hint = f"; choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}{hint}")
