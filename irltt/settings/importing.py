"""Load a user's own function or object, as a recipe names it."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

from irltt.errors import InputError, unknown


def import_object(spec: str, folder: Path) -> Any:
    """`spec` is "module:name", or "file.py:name" with the file relative to `folder`."""
    if ":" not in spec:
        raise InputError(f"expected file.py:name or module:name, got {spec!r}")
    source, _, attribute = spec.rpartition(":")
    try:
        module = _run_file(folder / source) if source.endswith(".py") else importlib.import_module(source)
    except (ImportError, OSError, SyntaxError) as error:
        raise InputError(f"cannot be imported: {error}") from error
    if not hasattr(module, attribute):
        raise unknown("function", attribute, [name for name, item in vars(module).items() if callable(item)])
    return getattr(module, attribute)


def _run_file(path: Path) -> Any:
    spec: Any = importlib.util.spec_from_file_location(f"irltt_user_rewards_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def source_of(item: Any) -> str:
    """The content of the file that defines `item`, for a fingerprint; empty if it has none."""
    file = getattr(inspect.getmodule(item), "__file__", None)
    return Path(file).read_bytes().hex() if file and Path(file).is_file() else ""


def code_of(item: Any) -> tuple[str, str]:
    """As `source_of`, with its name, since one file may define several."""
    return getattr(item, "__qualname__", type(item).__qualname__), source_of(item)
