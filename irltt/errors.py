"""`InputError` reports a user's mistake, as opposed to a fault in irltt. The helpers here word its messages."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can correct. Its message names the place and the cure, and the command exits with 2."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report any exception raised inside as an `InputError` which says that `path` cannot be read as `kind`.

    The catch is this wide because libraries raise nearly any type of exception over a damaged file.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot be read as {kind}: {' '.join(str(error).split()):.200}") from error


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return an error for an unknown name. It suggests the nearest known name, or lists them all if they are few."""
    names = list(known)
    hint = ""
    if nearest := get_close_matches(str(name), names, n=1):
        hint = f"; did you mean {nearest[0]!r}?"
    elif 0 < len(names) <= 15:
        hint = f"; choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}{hint}")


def check_known(kind: str, names: Iterable[object], known: Collection[str]) -> None:
    """Raise the error of `unknown` for the first of `names` that is not among `known`.

    >>> check_known("reward", ["bleu", "recal"], ["bleu", "recall"])
    Traceback (most recent call last):
    irltt.errors.InputError: unknown reward 'recal'; did you mean 'recall'?
    """
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
