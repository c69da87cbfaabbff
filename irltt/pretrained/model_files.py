"""Tell whether a saved model is whole, and replace one only by another that is."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from irltt.errors import InputError
from irltt.pretrained.loading import find_file
from irltt.pretrained.saved import (
    ADAPTER,
    CARD_FILE,
    ENERGY_KINDS,
    EXAMPLES_FILE,
    MODEL,
    MODEL_FILE,
    RESULTS_FILE,
    STYLE_FILE,
    WEIGHTS_FILE,
    WHOLE_MODEL,
    SavedModel,
    files_of,
    has_irltts_card,
)

DECODING_FILE = "generation_config.json"
_INDEX_FILE = "model.safetensors.index.json"
# An old one of these would pass for the new model's.
_SHADOWING = (*WHOLE_MODEL, *ADAPTER, WEIGHTS_FILE, STYLE_FILE, EXAMPLES_FILE, RESULTS_FILE)


def damaged_files(folder: Path) -> dict[str, str]:
    """Name each of a model's files that is missing or cannot be read, with "is missing" or "is damaged".

    JSON and safetensors both show when they are cut short. Which files there must be follows from those that are there.
    """
    contents = {path.name: _content(path) for path in files_of(folder, MODEL)}
    damaged = {name: "is damaged" for name, content in contents.items() if content is None}
    contents = {name: content for name, content in contents.items() if name not in damaged}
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
    else:
        damage = _in_words(_damaged_on_hub(name, **hub), apart_from)
    if damage:
        raise InputError(f"{name}: {damage}; run its recipe again, or copy that from one of the run's checkpoints")


@contextmanager
def replacing_model(folder: Path, replaced: tuple[str, ...] = _SHADOWING) -> Iterator[Path]:
    """Give an empty folder to save a model in. Once that model is known to be whole, it replaces the one in `folder`.

    Nothing in `folder` changes if saving fails. A model card that a library writes there is left out. Files that match
    `replaced` are removed even if the new model has none of their name.
    """
    staging = folder / ".saving"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        if damage := describe_damage(staging):
            raise InputError(f"{folder}: its model is kept, because in the new one {damage}")
        check_base_is_elsewhere(base_folder(staging), folder)
        new = {path.name for path in staging.iterdir()} - {CARD_FILE}
        stale = [path for path in files_of(folder, replaced) if path.name not in new]
        for name in new:
            if (staging / name).is_dir():
                shutil.rmtree(folder / name, ignore_errors=True)
            (staging / name).replace(folder / name)
        for path in stale:
            path.unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def copy_model(source: Path, folder: Path) -> None:
    """Replace the model in `folder` by a copy of that in `source`, if the copy is whole."""
    with replacing_model(folder, (*MODEL, RESULTS_FILE)) as staging:
        for path in files_of(source, MODEL):
            shutil.copy(path, staging)


def base_folder(folder: Path) -> Path | None:
    """If `folder` holds an adapter, the local folder that it names as its base."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return Path(json.loads((folder / ADAPTER[0]).read_bytes())["base_model_name_or_path"]).resolve()
    return None


def check_base_is_elsewhere(base: str | Path | None, folder: Path) -> None:
    if base and Path(base).resolve() == folder.resolve():
        raise InputError(f"{folder}: an adapter saved here would replace its own base; choose another output_dir")


def _damaged_on_hub(name: str, **hub: Any) -> dict[str, str]:
    """Only the small files that Transformers would pass over, or stumble on, are worth a request each."""
    saved, damaged = SavedModel.find(name, **hub), {}
    for filename in (DECODING_FILE, "tokenizer_config.json") if saved and saved.kind not in ENERGY_KINDS else ():
        if (path := find_file(name, filename, **hub)) is None:
            damaged[filename] = "is missing"
        elif _content(path) is None:
            damaged[filename] = "is damaged"
    return damaged


def _in_words(damaged: dict[str, str], apart_from: tuple[str, ...] = ()) -> str:
    return " and ".join(f"{name} {fault}" for name, fault in damaged.items() if name not in apart_from)


def _content(path: Path) -> Any:
    """Read a JSON object, or the header of a file of weights. A file that is damaged gives `None`."""
    try:
        if path.suffix == ".safetensors":
            return safe_open(path, "numpy").keys()
        content = json.loads(path.read_bytes()) if path.suffix == ".json" else {}  # other files cannot be checked
    except (OSError, ValueError, SafetensorError):
        return None
    return content if isinstance(content, dict) else None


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
        if not (folder / "model.safetensors").is_file():  # beside that file, an index is only left over
            yield from dict.fromkeys(
                contents.get(_INDEX_FILE, {}).get("weight_map", {"": "model.safetensors"}).values()
            )
    if saved.get("kind") in ENERGY_KINDS:
        return
    yield from (DECODING_FILE, "tokenizer_config.json")
    if saved.get("kind") == "pointer":
        yield "vocab.json"
    elif contents.get("tokenizer_config.json", {}).get("backend") == "tokenizers":
        yield "tokenizer.json"
    if any(stage.get("stage") in ("rl", "irl") for stage in saved.get("stages", [])[-1:]):
        yield WEIGHTS_FILE


def weight_sums(model: Any) -> list[str]:
    """Identify a loaded model's weights cheaply."""
    # On the CPU, because Apple's GPU has no float64, and in parts, because a copy of the embeddings would be large.
    parts = (parameter.detach().flatten().split(2**20) for parameter in model.parameters())
    return [f"{sum(part.cpu().double().sum().item() for part in own):.6g}" for own in parts]
