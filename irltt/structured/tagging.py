"""The tagging task has a variable for each token. Its reward comes from the user's rules, or is the accuracy."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import dropwhile, groupby
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import torch

from irltt.errors import InputError, check_known, located
from irltt.settings.checking import checked
from irltt.structured.networks import TaggingEnergy
from irltt.structured.rules import Rules
from irltt.structured.search import Reward
from irltt.structured.task import Batch, Encoded, Item, Records, Task, check_same, filled_lines, lines, numbering

MAX_TOKENS = 2000
_HEADER = re.compile(r"(?i)(token|word)s?\s+(field|tag|label)s?")
_TOKEN = re.compile(r'[^\s.,;:()\[\]"“”]+|\S')


class Tagging(Task):
    """The task of tagging each token of a text with a field, such as author or date.

    A record has `tokens` or a `text`, and its gold output is `tags`. With rules, the reward is
    `-Σ weight · (times the rule is broken)`, and training needs no tags. Without rules it is the share of correct tags.

    Args:
        fields: The tags to choose from. The default is those that the rules and the training examples name.
        rules: A dict of rules by name, or a YAML file of them. docs/structured.md lists the kinds of rule.

    Example:
        >>> task = Tagging(rules={"year": {"match": "[0-9]{4}", "field": "date"}})
        >>> (item,) = task.read(["Ada Lovelace, 1843"])
        >>> item.input
        ['Ada', 'Lovelace', ',', '1843']
        >>> task.describe(item, ["author", "author", "author", "date"])["fields"]
        {'author': ['Ada Lovelace,'], 'date': ['1843']}
    """

    kind, metric, network = "tagging", "accuracy", TaggingEnergy

    def __init__(self, fields: list[str] | None = None, rules: Mapping[str, Any] | str | Path | None = None) -> None:
        self.fields, self.rules = fields, None if rules is None else Rules(rules)
        self.has_own_reward = rules is not None

    def options(self) -> Any:
        return self.fields, self.rules and self.rules.options

    def _records(self, path: Path, encoding: str | None) -> Records:
        if path.suffix.lower() in (".tsv", ".conll"):
            return _columns(lines(path, encoding))
        if path.suffix.lower() == ".txt":
            return filled_lines(path, encoding)
        return super()._records(path, encoding)

    def _parse(self, record: dict[str, Any]) -> tuple[list[str], list[str] | None]:
        if "tokens" in record:
            tokens = [str(token) for token in checked("tokens", record["tokens"], list[str | int])]
        elif "text" in record:
            tokens = _TOKEN.findall(checked("text", record["text"], str))
        else:
            raise InputError("has neither 'tokens' nor 'text'")
        if not 0 < len(tokens) <= MAX_TOKENS:
            raise InputError(f"has {len(tokens)} tokens, and must have from 1 to {MAX_TOKENS}")
        tags = checked("tags", record.get("tags"), list[str] | None)
        if tags is not None and len(tags) != len(tokens):
            raise InputError(f"has {len(tokens)} tokens and {len(tags)} tags")
        return tokens, tags

    def _vocabulary(self, items: Sequence[Item]) -> dict[str, Any]:
        seen = {tag for item in items for tag in item.gold or []}
        fields = self.fields or sorted(seen | (self.rules.fields if self.rules else set()))
        if len(fields) < 2:
            raise InputError("tagging needs two fields or more; name them in `fields`, or give labelled examples")
        counts = Counter(trait for item in items for trait in {own for token in item.input for own in _traits(token)})
        return {"fields": fields, "traits": sorted(trait for trait, count in counts.items() if count > 1)}

    def check(self, items: Sequence[Item], config: Any) -> None:
        check_same("fields", self.fields and sorted(self.fields), sorted(config.fields))

    def identity(self, item: Item) -> str:
        return re.sub(r"\W", "", "".join(item.input).lower())

    def encode(self, items: Sequence[Item], config: Any) -> list[Encoded]:
        traits, fields, encoded = numbering(config.traits, 1), numbering(config.fields), []
        for item in items:
            with located(f"example {item.id}"):
                check_known("field", item.gold or [], fields)
            ids = torch.tensor([[traits.get(trait, 0) for trait in _traits(token)] for token in item.input])
            gold = None if item.gold is None else [fields[tag] for tag in item.gold]
            encoded.append(Encoded(item, (ids, torch.ones(len(ids), dtype=torch.bool)), len(ids), gold))
        return encoded

    def decode(self, output: Sequence[int], config: Any) -> list[str]:
        return [config.fields[tag] for tag in output]

    def reward(self, batch: Batch, config: Any) -> Reward:
        if self.rules:
            return self.rules.reward([item.input for item in batch.items], config.fields, self.rules.weights)
        real = np.arange(batch.gold.shape[1]) < batch.sizes[:, None]
        return lambda rows, outputs: ((outputs == batch.gold[rows]) & real[rows]).sum(1) / batch.sizes[rows]

    def score(self, items: Sequence[Item], outputs: Sequence[list[str]]) -> float | None:
        pairs = [(item.gold, own) for item, own in zip(items, outputs, strict=True) if item.gold]
        hits = [a == b for gold, own in pairs for a, b in zip(gold, own, strict=True)]
        return 100 * sum(hits) / len(hits) if hits else None

    def describe(self, item: Item, output: list[str]) -> dict[str, Any]:
        """Return the tokens, their tags, and under `fields` each field's runs of tokens, spaced as in the text."""
        text = " ".join(item.input) if "tokens" in item.record else item.record["text"]
        fields: dict[str, list[str]] = {}
        end = 0
        for tag, run in groupby(zip(output, item.input, strict=True), lambda pair: pair[0]):
            start = end
            for _, token in run:
                end = text.index(token, end) + len(token)
            fields.setdefault(tag, []).append(text[start:end].strip())
        return {"fields": fields, "tokens": item.input, "tags": output}


def _traits(token: str) -> tuple[str, str, str]:
    """Return the features of a token: the word, its ending, and its shape, such as Aaa for "Press"."""
    token = normalize("NFC", token)
    shape = "".join("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else c for c in token)
    shape = re.sub(r"(aa|AA|0000)\1*[aA]?", r"\1", shape)  # words of different lengths share a shape
    return f"word {token.lower()}", f"end {token[-3:].lower()}", f"shape {shape}"


def _columns(numbered: Records) -> Records:
    """Parse a file with a token and optionally its field on each line, and a blank line after each example."""
    body = dropwhile(lambda pair: _HEADER.fullmatch(pair[1]), ((place, line.strip()) for place, line in numbered))
    for is_blank, group in groupby(body, lambda pair: not pair[1]):
        if is_blank:
            continue
        rows = [(place, re.split(r" *\t\s*" if "\t" in line else r"\s+", line)) for place, line in group]
        for place, cells in rows:
            if len(cells) != min(len(rows[0][1]), 2) or any(len(cell.split()) > 3 for cell in cells):
                raise InputError(
                    f"{place}: expected a token, a tab and its field, got {' '.join(cells)!r:.60}; "
                    "for a text a line, use a .txt file"
                )
        tokens, *tags = map(list, zip(*(map(_unquoted, cells) for _, cells in rows), strict=True))
        if not tags and len(tokens) > 1 and all(re.search(r".[,;]\w", token) for token in tokens):
            raise InputError(f"{rows[0][0]}: has a comma or a semicolon between token and field; save it with tabs")
        yield rows[0][0], {"tokens": tokens, "tags": tags[0] if tags else None}


def _unquoted(cell: str) -> str:
    """Remove a spreadsheet's quotes. A CSV reader cannot do it, since a lone quote is a common token."""
    return cell[1:-1].replace('""', '"') if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell
