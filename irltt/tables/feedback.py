"""Read what people said of texts: TRL's `chosen` and `rejected`, its `label`, and a `rating`.

A text that people liked also becomes a reference, to be imitated. One that they did not like never does.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from os.path import commonprefix
from statistics import fmean
from typing import Any

from more_itertools import map_reduce

from irltt.errors import InputError
from irltt.tables.cells import as_text
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Feedback, column_key
from irltt.tables.prompts import demonstrations, is_conversation
from irltt.tables.records import is_canonical

WITH_SAMPLES = Columns(reward_columns=["samples"])  # for a fit, in which other texts for a row are no facts
_NAMES = ("chosen", "rejected", "label", "rating")
_LABELS = dict.fromkeys(["true", "yes", "good", "1", "1.0"], 1.0)
_LABELS |= dict.fromkeys(["false", "no", "bad", "0", "0.0", "-1", "-1.0"], 0.0)
_MOSTLY = 0.75  # the share of a column's cells that must be labels; a column of classes has fewer
_OUT_OF = re.compile(r"\s*(?:/|out of)\s*\d+$")


@dataclass(frozen=True)
class FeedbackColumns:
    """The columns of a source that hold feedback.

    Attributes:
        names: Their names in the source, by their usual ones.
        mean_rating: A text with a lower rating is not imitated.
    """

    names: Mapping[str, Any]
    mean_rating: float = -math.inf

    @classmethod
    def find(cls, records: Sequence[Mapping[str, Any]], columns: Columns, is_expected: bool) -> "FeedbackColumns":
        """Tell from some records. Unless feedback `is_expected`, a sheet's `rating` is likelier to be a fact."""
        every = {column_key(str(name)): name for name in dict.fromkeys(name for each in records for name in each)}
        found = {key: every[key] for key in (*_NAMES, "completion") if key in every and not columns.role_of(key)}
        if not (found := {key: name for key, name in found.items() if key not in columns.told}):
            return cls({})
        texts = [name for name in every.values() if name == found.get("completion") or name == "messages"]
        texts += ["references"] if "references" in every else columns.reference_columns(list(map(str, every.values())))
        is_flat = not (is_canonical(records[0]) or "completion" in found or {"prompt", "messages"} & every.keys())
        cells = {key: _filled(records, found.get(key)) for key in ("label", "rating")}
        keys = ["chosen", "rejected"] if {"chosen", "rejected"} <= found.keys() else []
        labels = sum(cell.lower() in _LABELS for cell in cells["label"])
        if texts and labels and (is_expected or labels >= _MOSTLY * len(cells["label"])):
            keys.append("label")
        ratings = [rating for rating in map(_number, cells["rating"]) if rating is not None]
        if texts and ratings and (not is_flat or (is_expected and not keys) or _rate_texts(records, found, texts)):
            keys.append("rating")
        keys += ["completion"] * bool(keys and "completion" in found)
        return cls({key: found[key] for key in keys}, fmean(ratings) if ratings else -math.inf)

    def take_out(self, record: Any) -> tuple[Any, dict[str, Any]]:
        """Return the record without its feedback, and the cells of that."""
        if not (self.names and isinstance(record, Mapping)):
            return record, {}
        cells = {key: record.get(name) for key, name in self.names.items()}
        rest = {name: cell for name, cell in record.items() if name not in self.names.values()}
        if cells.get("chosen") and (not rest or is_conversation(cells["chosen"])):
            rest, cells = _with_its_prompt(rest, cells)
        return rest, cells

    def add_to(self, example: Example, cells: Mapping[str, Any]) -> None:
        """Give the example the feedback in `cells`, and keep only the liked texts as its references."""
        texts = [*example.references, *demonstrations(cells.get("completion"))]
        for kind, value in _verdicts(cells).items():
            example.feedback += [Feedback(text=text, kind=kind, value=value) for text in texts]
        chosen, rejected = (demonstrations(cells.get(key)) for key in ("chosen", "rejected"))
        example.feedback += choice(chosen, rejected)
        liked = [text for text in texts if text not in rejected] if self.is_liked(cells) else []
        example.references = list(dict.fromkeys([*liked, *chosen]))

    def is_liked(self, cells: Mapping[str, Any]) -> bool:
        least = {"label": 1, "rating": self.mean_rating - 1e-9}
        return all(value >= least[kind] for kind, value in _verdicts(cells).items())


def _verdicts(cells: Mapping[str, Any]) -> dict[str, float]:
    verdicts = {}
    for kind, expected in (("label", "true or false"), ("rating", "a number")):
        if cell := as_text(cells.get(kind)):
            if (value := _LABELS.get(cell.lower()) if kind == "label" else _number(cell)) is None:
                raise InputError(f"the {kind} {cell!r:.40} is not {expected}; mend it, empty it, or rename the column")
            verdicts[kind] = value
    return verdicts


def is_feedback_name(name: object) -> bool:
    return column_key(str(name)) in _NAMES


def choice(chosen: Sequence[str], rejected: Sequence[str]) -> list[Feedback]:
    sides = ((chosen, 1.0), (rejected, 0.0))
    return [Feedback(text=text, kind="choice", value=value) for texts, value in sides for text in texts]


def has_demonstration(example: Example) -> bool:
    """Tell whether a reference was given as an example, and is not just a text that someone judged."""
    return bool(set(example.references) - {each["text"] for each in example.feedback})


def _filled(records: Sequence[Mapping[str, Any]], name: Any) -> list[str]:
    cells = (record.get(name) for record in records)
    return [text for cell in cells if isinstance(cell, str | int | float) and (text := as_text(cell))]


def _number(cell: str) -> float | None:
    try:
        number = float(_OUT_OF.sub("", cell).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _rate_texts(records: Sequence[Mapping[str, Any]], found: Mapping[str, Any], texts: Sequence[str]) -> bool:
    """If most tables come with several ratings, those are about their texts."""
    others = {*found.values(), *texts}

    def table(record: Mapping[str, Any]) -> str:
        return repr([cell for name, cell in record.items() if name not in others and column_key(str(name)) != "id"])

    ratings = map_reduce(records, table, lambda record: repr(record.get(found["rating"])), set)
    return 2 * sum(len(own) > 1 for own in ratings.values()) > len(ratings)


def _with_its_prompt(rest: dict[str, Any], cells: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """In TRL's data, both answers of a choice may begin with the prompt."""
    chosen, rejected = cells["chosen"], cells["rejected"] or []
    if isinstance(chosen, str):
        size = max(0, commonprefix([chosen, str(rejected)]).rfind(" "))
    else:
        size = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(chosen[:-1], rejected, strict=False))))
    if not size:
        return rest, cells
    rest = {name: cell for name, cell in rest.items() if name != "messages"} | {"prompt": chosen[:size]}
    return rest, cells | {"chosen": chosen[size:], "rejected": rejected[size:]}
