"""Tell whether a saved model is whole, and replace one only by another that is."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from irltt.errors import InputError
from irltt.pretrained import find_file
from irltt.saved import (
    ADAPTER,
    CARD_FILE,
    ENERGY_KINDS,
    MODEL,
    MODEL_FILE,
    RESULTS_FILE,
    WEIGHTS_FILE,
    SavedModel,
    files_of,
    has_irltts_card,
)

DECODING_FILE = "generation_config.json"
_INDEX_FILE = "model.safetensors.index.json"


def damaged_files(folder: Path) -> dict[str, str]:
    """Name each of a model's files that is missing or cannot be read, with "is missing" or "is damaged".

    JSON and safetensors both show when they are cut short. Which files there must be follows from those that are there.
    """
    contents: dict[str, Any] = {}
    damaged = {}
    for path in files_of(folder, MODEL):
        try:
            contents[path.name] = _content(path)
        except (OSError, ValueError, SafetensorError):
            damaged[path.name] = "is damaged"
    return damaged | {name: "is missing" for name in _needed(contents, folder) if not (folder / name).is_file()}


def describe_damage(folder: Path) -> str:
    """Say what is wrong with a folder that should hold a model of irltt's. If nothing is, this is the empty string."""
    return _in_words(damaged_files(folder)) if (folder / MODEL_FILE).is_file() else f"{MODEL_FILE} is missing"


def require_whole(name: str, apart_from: tuple[str, ...] = (), **hub: Any) -> None:
    """Refuse a damaged model. Transformers would put defaults in the place of some of its files, without a word."""
    if Path(name).is_dir():
        if MODEL_FILE not in (damaged := damaged_files(Path(name))):
            SavedModel.find(name)  # a newer format may have other files, and is refused as such
        damage = _in_words(damaged, apart_from)
    else:  # on the Hub, only the file that would be passed over silently is worth a request
        needed = DECODING_FILE not in apart_from and find_file(name, MODEL_FILE, **hub)
        damage = f"{DECODING_FILE} is missing" if needed and not find_file(name, DECODING_FILE, **hub) else ""
    if damage:
        raise InputError(f"{name}: {damage}; run its recipe again, or copy that from one of the run's checkpoints")


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """Give an empty folder to save a model in. Once that model is known to be whole, it replaces the one in `folder`.

    Nothing in `folder` changes if saving fails. A model card that a library writes there is left out.
    """
    staging = folder / ".saving"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        if damage := describe_damage(staging):
            raise InputError(f"{folder}: its model is kept, because in the new one {damage}")
        new = {path.name for path in staging.iterdir()} - {CARD_FILE}
        stale = [path for path in files_of(folder, (*MODEL, RESULTS_FILE)) if path.name not in new]
        for name in new:
            if (staging / name).is_dir():
                shutil.rmtree(folder / name, ignore_errors=True)
            (staging / name).replace(folder / name)
        for path in stale:  # an earlier adapter, for instance, would shadow a whole model
            path.unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def copy_model(source: Path, folder: Path) -> None:
    """Replace the model in `folder` by a copy of that in `source`, if the copy is whole."""
    with replacing_model(folder) as staging:
        for path in files_of(source, MODEL):
            shutil.copy(path, staging)


def _in_words(damaged: dict[str, str], apart_from: tuple[str, ...] = ()) -> str:
    return " and ".join(f"{name} {fault}" for name, fault in damaged.items() if name not in apart_from)


def _content(path: Path) -> Any:
    """Read a JSON file, or the header of a file of weights. Other files cannot be checked."""
    if path.suffix == ".safetensors":
        return safe_open(path, "numpy").keys()
    content = json.loads(path.read_bytes()) if path.suffix == ".json" else {}
    if not isinstance(content, dict):
        raise ValueError("it is no JSON object")
    return content


def _needed(contents: dict[str, Any], folder: Path) -> Iterator[str]:
    saved = contents.get(MODEL_FILE)
    if saved is None:  # not irltt's, unless the file is lost
        if (folder / WEIGHTS_FILE).is_file() or has_irltts_card(folder):
            yield MODEL_FILE
        return
    if files_of(folder, ADAPTER):
        yield from ADAPTER
    else:
        yield "config.json"
        yield from dict.fromkeys(contents.get(_INDEX_FILE, {}).get("weight_map", {"": "model.safetensors"}).values())
    if saved.get("kind") in ENERGY_KINDS:
        return
    yield from (DECODING_FILE, "tokenizer_config.json")
    if saved.get("kind") == "pointer":
        yield "vocab.json"
    elif contents.get("tokenizer_config.json", {}).get("backend") == "tokenizers":
        yield "tokenizer.json"
    if any(stage.get("stage") in ("rl", "irl") for stage in saved.get("stages", [])[-1:]):
        yield WEIGHTS_FILE
