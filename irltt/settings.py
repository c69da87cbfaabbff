"""Check a value from a recipe against the type that it should have."""

from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from irltt.errors import InputError


def checked(name: str, value: Any, annotation: Any) -> Any:
    adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name}: {error.errors()[0]['msg'].lower()}, got {value!r:.60}") from error
