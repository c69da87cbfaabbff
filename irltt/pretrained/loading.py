"""Reach models and their files, in a folder or on the Hub."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from safetensors import SafetensorError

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


def _is_absent(error: Any) -> bool:
    """Whether the server answered that the file is not there. A mirror sends a 404 and nothing more."""
    return type(error) in (RemoteEntryNotFoundError, HfHubHTTPError) and error.response.status_code == 404


def find_file(name: str, filename: str, **hub: Any) -> Path | None:
    """A file of the model `name`, or `None` if it has none. A request that fails is an error, and never "none".

    Transformers' `has_file` answers "no" to a busy Hub, and a model would then load without its column roles.
    """
    if Path(name).is_dir():
        return Path(name, filename) if Path(name, filename).is_file() else None
    try:
        return Path(hf_hub_download(name, filename, **hub))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
        if _is_absent(cause):
            return None
        # Without an answer there is only the cache, which also remembers the files that a model lacks.
        if isinstance(error, LocalEntryNotFoundError) and (
            is_offline_mode()
            or hub.get("local_files_only")
            or try_to_load_from_cache(name, filename, hub.get("cache_dir"), hub.get("revision"))
        ):
            return None
        reason = " ".join(str(cause or error).split())
        raise InputError(
            f"{name}: cannot be loaded as a model's folder or a name on the Hub ({reason:.200}); check the name and "
            "your token, or try again later. To use only what is downloaded already, set HF_HUB_OFFLINE=1"
        ) from error
