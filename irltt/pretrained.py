"""Reach models and their files, in a folder or on the Hub."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils import cached_file, has_file

from irltt.errors import InputError

HUB_ARGUMENTS = ("revision", "token", "cache_dir", "local_files_only")


def hub_arguments(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `from_pretrained`'s arguments that say where to find a model's files."""
    return {key: kwargs[key] for key in HUB_ARGUMENTS if key in kwargs}


def is_missing_folder(name: str) -> bool:
    return not Path(name).exists() and (name.startswith((".", "/")) or name.count("/") > 1)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report a model that cannot be loaded as the user's mistake, in one line."""
    if is_missing_folder(name):
        raise InputError(f"{name}: no such folder; give a saved model's folder or a name on the Hub")
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: cannot be loaded as a model's folder or a name on the Hub: {reason}") from error


def find_file(name: str, filename: str, **hub: Any) -> Path | None:
    """A file of the model `name`, or `None` if it has none."""
    return Path(cached_file(name, filename, **hub)) if has_file(name, filename, **hub) else None
