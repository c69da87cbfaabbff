"""A user's rules for tagging. Each rule counts how often a sequence of tags breaks it.

Shapes: N sequences, T tokens, K fields.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import FiniteFloat

from irltt.errors import InputError, check_known, located
from irltt.settings.checking import checked
from irltt.settings.importing import code_of, import_object
from irltt.settings.yaml_files import read_document
from irltt.structured.search import Reward

RuleCounter = Callable[[np.ndarray, np.ndarray], np.ndarray]  # called like a `Reward`; gives a count for each rule

_FIELDS = str | list[str]
_KINDS: dict[str, Any] = {
    "match": str,
    "continues": str,
    "contiguous": _FIELDS,
    "present": _FIELDS,
    "at_most_one": list[str],
    "order": tuple[_FIELDS, _FIELDS],
    "longest": int,
    "function": str | Callable[..., Any],
}
_WITH_FIELD = ("match", "longest")


@dataclass
class _Rule:
    kind: str
    value: Any
    groups: list[list[str]]  # the groups of fields that the rule names


class Rules:
    """A set of weighted rules, which gives the reward `-Σ weight · (times the rule is broken)`.

    Args:
        given: A dict of rules by name, or a YAML file of them. docs/structured.md lists the kinds of rule.
    """

    def __init__(self, given: Mapping[str, Any] | str | Path) -> None:
        path = None if isinstance(given, Mapping) else Path(given)
        specs = dict(given) if isinstance(given, Mapping) else read_document(Path(given), "rules by name")
        if not specs:
            raise InputError("rules is empty; leave it out to learn from gold outputs")
        self.names, self._rules, weights = list(map(str, specs)), [], []
        self.options = []  # the rules as given, with each function's code, for a run's fingerprint
        for name, spec in specs.items():
            with located(f"{f'{path}: ' if path else ''}rule {name!r}"):
                weights.append(checked("weight", checked("its keys", spec, dict).get("weight", 1), FiniteFloat))
                rule = _rule(spec, path.parent if path else Path())
            self._rules.append(rule)
            self.options.append((name, spec | {"function": code_of(rule.value) if rule.kind == "function" else None}))
        self.weights = np.array(weights)
        self.fields = {name for rule in self._rules for group in rule.groups for name in group}
        self._marks = functools.lru_cache(maxsize=100_000)(self._find_marks)

    def cues(self, tokens: Sequence[str]) -> list[tuple[np.ndarray, list[str]]]:
        """Return, for each `match` rule, a mask of the tokens that it matches and the fields that it asks for."""
        marks = self._marks(tuple(tokens))
        return [(marks[:, n], rule.groups[0]) for n, rule in enumerate(self._rules) if rule.kind == "match"]

    def counter(self, texts: Sequence[Sequence[str]], fields: Sequence[str]) -> RuleCounter:
        """Return a function that counts how often sequences of tags for these texts break each rule (N, rules)."""
        layout, marks, whole = self._prepare(texts, fields)

        def count(rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
            by_token = layout.mismatches[tags] | _run_starts(tags)[..., None] & layout.is_kind["continues"]
            return (by_token & marks[rows]).sum(1) + whole(rows, tags)

        return count

    def reward(self, texts: Sequence[Sequence[str]], fields: Sequence[str], weights: np.ndarray) -> Reward:
        """Return the reward for tags of these texts, which is minus the weighted sum of the counts.

        The search calls it often, so the costs of the rules on single tokens are added up in advance.
        """
        layout, marks, whole = self._prepare(texts, fields)
        places = np.arange(marks.shape[1])
        of_tags, of_changes = marks @ (layout.mismatches * weights).T, marks @ (layout.is_kind["continues"] * weights)

        def reward(rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
            by_token = of_tags[rows[:, None], places, tags] + of_changes[rows] * _run_starts(tags)
            return -(by_token.sum(1) + whole(rows, tags) @ weights).round(9)  # so rounding errors cannot break a tie

        return reward

    def _prepare(
        self, texts: Sequence[Sequence[str]], fields: Sequence[str]
    ) -> tuple["_RuleMatrices", np.ndarray, RuleCounter]:
        """Return the rules' matrices, their matches (texts, T, rules), and a counter for whole-sequence rules."""
        check_known("field in the rules", self.fields, fields)
        layout, sizes = _RuleMatrices(self._rules, fields), np.array([len(text) for text in texts])
        real = np.arange(sizes.max()) < sizes[:, None]
        marks = np.zeros((*real.shape, len(self._rules)), dtype=bool)
        marks[real] = np.concatenate([self._marks(tuple(text)) for text in texts])
        marks[:, 0] &= ~layout.is_kind["continues"]
        functions = np.flatnonzero(layout.is_kind["function"]).tolist()

        def whole(rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
            counts = layout.count(tags, real[rows])
            for column in functions:
                for number, (row, own) in enumerate(zip(rows, tags, strict=True)):
                    counts[number, column] = self._call(column, texts[row], [fields[t] for t in own[: sizes[row]]])
            return counts

        return layout, marks, whole

    def _call(self, column: int, tokens: Sequence[str], tags: list[str]) -> float:
        broken = self._rules[column].value(list(tokens), tags)
        if not isinstance(broken, int | float | np.number | np.bool_) or not np.isfinite(broken):
            raise InputError(f"rule {self.names[column]!r} must return how often it is broken, got {broken!r:.40}")
        return float(broken)

    def _find_marks(self, tokens: tuple[str, ...]) -> np.ndarray:
        """Return which tokens each rule's pattern matches (T, rules)."""
        text, starts = " ".join(tokens), np.cumsum([0, *(len(token) + 1 for token in tokens[:-1])])
        marks = np.zeros((len(tokens), len(self._rules)), dtype=bool)
        for column, rule in enumerate(self._rules):
            for match in rule.value.finditer(text) if isinstance(rule.value, re.Pattern) else ():
                start, end = match.span("this" if "this" in rule.value.groupindex else 0)
                marks[:, column] |= (starts >= start) & (starts < end)
        return marks


class _RuleMatrices:
    """Holds the rules as matrices over the fields, so that all rules of one kind are counted at once."""

    def __init__(self, rules: Sequence[_Rule], fields: Sequence[str]) -> None:
        self.is_kind = {kind: np.array([rule.kind == kind for rule in rules]) for kind in _KINDS}
        # For each of a rule's two groups of fields, (K, rules): whether the field is in it.
        first, second = (np.array([[f in [*rule.groups, [], []][n] for rule in rules] for f in fields]) for n in (0, 1))
        self.mismatches, self.order = ~first & self.is_kind["match"], np.flatnonzero(self.is_kind["order"])
        self.ordered = np.where(np.stack([first, second])[..., self.order], 0, np.inf)[:, None]  # (2, 1, K, rules)
        # Each remaining kind of rule counts max(0, total - limit). The total is a sum over the rule's fields of their
        # tokens (`longest`), their runs after the first (`contiguous`) or their presence (`at_most_one`, `present`).
        presence = self.is_kind["at_most_one"] - 1.0 * self.is_kind["present"]
        self.sums = np.concatenate(
            [first * self.is_kind["longest"], first * self.is_kind["contiguous"], first * presence]
        )
        self.limits = presence + [rule.value if rule.kind == "longest" else 0 for rule in rules]

    def count(self, tags: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Count the breaches (N, rules). The columns of single-token rules and of functions are left at 0."""
        shape = len(tags), len(self.mismatches)
        cells, opens = tags + shape[1] * np.arange(shape[0])[:, None], _run_starts(tags) & real
        lengths, runs = (np.bincount(cells[at], minlength=shape[0] * shape[1]).reshape(shape) for at in (real, opens))
        counts = np.maximum(np.hstack([lengths, runs - (runs > 0), runs > 0]) @ self.sums - self.limits, 0)
        starts = np.full(shape, np.inf)
        np.minimum.at(starts.reshape(-1), cells[opens], np.flatnonzero(opens).astype(float))
        earlier, later = (starts[..., None] + self.ordered).min(2)
        counts[:, self.order] = (later < earlier) & (earlier < np.inf)
        return counts


def _run_starts(tags: np.ndarray) -> np.ndarray:
    """Return a mask of the tokens at which a run of one field starts."""
    opens = np.ones(tags.shape, dtype=bool)
    opens[:, 1:] = tags[:, 1:] != tags[:, :-1]
    return opens


def _rule(spec: dict[str, Any], folder: Path) -> _Rule:
    """Check one rule as the user wrote it. A function's file is looked for in `folder`."""
    check_known("key", spec, [*_KINDS, "field", "weight"])
    if len(kinds := spec.keys() & _KINDS.keys()) != 1:
        raise InputError(f"must have exactly one of {', '.join(_KINDS)}")
    kind = kinds.pop()
    if ("field" in spec) != (kind in _WITH_FIELD):
        raise InputError(f"{kind} {'needs a' if kind in _WITH_FIELD else 'takes no'} field")
    value = checked(kind, spec[kind], _KINDS[kind])
    groups = [checked("field", spec["field"], _FIELDS)] if kind in _WITH_FIELD else []
    if kind in ("match", "continues"):
        value = _whole_tokens(value)
    elif kind == "function":
        value = import_object(value, folder) if isinstance(value, str) else value
    elif kind != "longest":
        groups = list(value) if kind == "order" else [value]
    return _Rule(kind, value, [[group] if isinstance(group, str) else group for group in groups])


def _whole_tokens(pattern: str) -> re.Pattern[str]:
    """Compile a pattern so that it matches only whole tokens."""
    try:
        flags = re.compile(pattern).flags
        body = re.sub(r"^\(\?[a-z]+\)", "", pattern)  # a flag such as (?i) is valid only at the very start
        return re.compile(rf"(?<!\S)(?:{body})(?!\S)", flags)
    except re.error as error:
        raise InputError(f"{pattern!r} is no regular expression: {error}") from error
