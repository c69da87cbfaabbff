"""Check the values that a user gives against their types. Pydantic does the checking and the conversion."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from irltt.errors import InputError, check_known


def checked(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to the type `annotation`, or raise an `InputError` that starts with `name`.

    >>> checked("seed", "7", int)
    7
    """
    adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name}: {error.errors()[0]['msg'].lower()}, got {value!r:.60}") from error


def checked_keys(given: Mapping[str, Any], types: Mapping[str, Any], kind: str = "recipe key") -> dict[str, Any]:
    """Return `given` with each value converted to its key's type. A key that `types` lacks is an unknown `kind`."""
    check_known(kind, given, types)
    return {key: checked(key, value, types[key]) for key, value in given.items()}


def field_types(dataclass: Any, without: Collection[str] = ()) -> dict[str, Any]:
    """Return the type of each field of a dataclass, apart from those named in `without`."""
    return {field.name: field.type for field in fields(dataclass) if field.name not in without}
