"""Describe what irltt offers to programs: its names, their arguments, its settings and its command-line flags.

At a release, `python tests/compatibility/surface.py > tests/compatibility/COMMIT.jsonl` records them, one to a line.
"""

import argparse
import dataclasses
import inspect
import json
from pkgutil import resolve_name

from transformers import TrainingArguments

from irltt.cli.arguments import make_parser

PACKAGES = ("irltt", "irltt.structured", "irltt.models")
DOCUMENTED = ("irltt.cli.main", "irltt.processes.leave_group")  # named in the manual, outside any `__all__`


def surface():
    """A description of each thing on offer, by its name."""
    found = dict(_flags(make_parser()))
    exported = [f"{package}.{name}" for package in PACKAGES for name in resolve_name(package).__all__]
    for name in (*exported, *DOCUMENTED):
        found |= _described(name, resolve_name(name))
    return json.loads(json.dumps(found, default=str))


def _described(name, item):
    if not inspect.isclass(item):
        return {name: _arguments(item)}
    own = [base for base in item.__mro__ if base.__module__.startswith("irltt.")]
    members = {key: getattr(item, key) for base in own for key in vars(base) if not key.startswith("_")}
    if issubclass(item, TrainingArguments):
        defaults = {field.name: field.default for field in dataclasses.fields(item) if field.name in members}
        return {f"{name}.{key}": {"default": default} for key, default in defaults.items()}
    methods = {key: member for key, member in members.items() if inspect.isroutine(member)}
    methods |= {key: getattr(item, key) for key in ("__init__", "__call__") if any(key in vars(base) for base in own)}
    properties = [key for key, member in members.items() if isinstance(member, property)]
    return {f"{name}.{key}": _arguments(method) for key, method in methods.items()} | {
        f"{name}.{key}": {} for key in properties
    }


def _arguments(function):
    """For each named argument, its place unless it is given by keyword alone, and its default."""
    described = {}
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            described["*" if argument.kind == argument.VAR_POSITIONAL else "**"] = [None, None]
        else:
            default = "required" if argument.default is argument.empty else argument.default
            described[argument.name] = [None if argument.kind == argument.KEYWORD_ONLY else place, default]
    return described


def _flags(parser, command="irltt"):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from _flags(subparser, f"{command} {name}")
        elif action.dest != "help":
            facts = {"nargs": action.nargs, "default": action.default, "required": action.required}
            for flag in action.option_strings or [action.dest]:
                yield f"{command} {flag}", facts | {f"choice {choice}": True for choice in action.choices or ()}


if __name__ == "__main__":
    for entry in surface().items():
        print(json.dumps(entry))
