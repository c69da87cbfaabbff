"""Find a recipe's file, and apply the command line's overrides to its parsed YAML, the document."""

import copy
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.recipe.data import COLUMN_LISTS, Data, column_names
from irltt.settings.checking import field_types
from irltt.settings.yaml_files import parse_yaml

# The values of these keys are not read as YAML, so that `--sheet 2024` stays a name, and `{{ table }}` a template.
_TEXT_KEYS = ["model", "output_dir", "data_dir", "run_name", "prompt_format", "instruction", "writer", "base_url"]
_TEXT_KEYS += [key for key, annotation in field_types(Data).items() if annotation == str | None]
_BESIDE = ("aliases", "rules")  # YAML files that lie beside the recipes and are not recipes


def find_recipe(name: str) -> Path:
    """Return the path of a recipe, given a file or the name of one that ships with irltt, such as `quickstart`."""
    shipped = Path(str(files("irltt.bundled_recipes")))
    for path in (Path(name), shipped / name, shipped / f"{name}.yaml"):
        if path.is_file():
            return path
    paths = [path.relative_to(shipped).with_suffix("") for path in shipped.rglob("*.yaml")]
    names = sorted(path.as_posix() for path in paths if path.parts[0] != "accelerate" and path.name not in _BESIDE)
    raise InputError(f"{name}: no such recipe; give a YAML file, or one of {', '.join(names)}")


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """Parse `--key value`, `--key=value`, and `--key` alone, which means true. Values are read as YAML.

    >>> parse_overrides(["--learning_rate", "3e-4", "--data.sheet=2024", "--bf16"])
    {'learning_rate': 0.0003, 'data.sheet': '2024', 'bf16': True}
    """
    pairs: list[list[Any]] = []
    for word in words:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            pairs.append([key, value if equals else None])
        elif pairs and pairs[-1][1] is None:
            pairs[-1][1] = word
        else:
            raise InputError(f"unexpected {word!r}; write overrides as --key value, and a list as '[a, b]'")
    overrides: dict[str, Any] = {}
    for key, text in pairs:
        *parents, name = key.replace("-", "_").split(".")
        is_text = name in _TEXT_KEYS or "prompt_format" in parents
        if text is not None and name in COLUMN_LISTS:  # repeated flags add up, as in the other commands
            overrides.setdefault(key, []).extend(item.strip(" '\"") for item in text.strip("[]").split(","))
        else:
            overrides[key] = True if text is None else text if is_text else parse_yaml(text, f"--{key}")
    return overrides


def override(document: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key such as `data.train` in the document.

    A key for the whole recipe also replaces the value in each stage that has its own, so it always takes effect.
    The exception is `max_minutes`, which limits the whole run at the top and one stage within a stage.
    """
    head, *rest = key.split(".")
    head = head.replace("-", "_")
    stages = document.get("stages")
    if head == "stages" and rest and isinstance(stages, dict) and rest[0] not in stages:
        raise InputError(f"--{key}: there is no stage {rest[0]!r}; the recipe has {', '.join(map(str, stages))}")
    if head == "data":
        document.pop("fallback_data", None)  # the user has said which files to use
    if head in COLUMN_LISTS and isinstance(value, list):
        value = [*column_names(document.get(head)), *value]
    own = [stage for stage in stages.values() if isinstance(stage, dict)] if isinstance(stages, dict) else []
    for node in [document, *(stage for stage in own if head in stage and head != "max_minutes")]:
        *parents, last = head, *rest
        for parent in parents:
            if node.get(parent) is None:
                node[parent] = {}
            node[parent] = copy.copy(node[parent])  # a YAML anchor shares one dict among several stages
            node = node[parent]
            if not isinstance(node, dict):
                raise InputError(f"--{key}: {parent} has no keys of its own; set --{parent} whole")
        node[last] = value
