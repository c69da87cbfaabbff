"""The pointer-generator's tokenizer: words, punctuation and whole table values.

Spacing survives the round trip: a punctuation mark carries a joiner on each side where it touches its neighbour, so
"(Ada Lovelace)," becomes "(￭", "Ada Lovelace", "￭)", "￭,".
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from transformers import BatchEncoding, PythonBackend

Table = Sequence[Mapping[str, Any]] | Mapping[str, Any]

JOINER = "￭"
_SPECIAL = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
_NOT_INSIDE_WORD = r"(?!(?<=\w)\w|(?<=\d)[.,]\d|(?<=\d[.,])\d)"
_WORD = r"\w+(?:(?<=\d)[.,]\d\w*)*"
_FORMAT_VERSION = 1


def _slots(table: Table) -> list[tuple[str, str, int]]:
    """The type, value and row of each slot. Rows count from 0, in order of appearance."""
    if isinstance(table, Mapping):
        table = [{"slot": slot, "value": value} for slot, value in table.items()]
    rows: dict[Any, int] = {}
    return [
        (
            " ".join(item["slot"].lower().replace("_", " ").split()),
            " ".join(str(item["value"]).split()),
            rows.setdefault(item.get("row", index + 1), len(rows)),
        )
        for index, item in enumerate(table)
    ]


def split_units(text: str, values: Iterable[str] = ()) -> list[str]:
    """Cut `text` into units, keeping each of `values` whole; where two start at one place, the longer wins."""
    text = " ".join(text.split())
    present = sorted({value for value in values if value in text}, key=len, reverse=True)
    value_pattern = "|".join(map(re.escape, present)) or "(?!)"
    units: list[str] = []
    end, after_mark = -1, False
    for match in re.finditer(rf"(?:{value_pattern}){_NOT_INSIDE_WORD}|{_WORD}|(?P<mark>\S)", text):
        unit, is_mark = match[0], match.lastgroup == "mark"
        if match.start() == end:
            if is_mark:
                unit = JOINER + unit
            elif after_mark:
                units[-1] += JOINER
            else:
                units.append(JOINER)
        units.append(unit)
        end, after_mark = match.end(), is_mark
    return units


def join_units(units: Iterable[str]) -> str:
    return re.sub(f" ?{JOINER}(?: ?{JOINER})* ?", "", " ".join(units))


class PointerTokenizer(PythonBackend):
    """Call it on tables for the model's inputs, and give `decode` the table from which values are copied."""

    vocab_files_names = {"vocab_file": "vocab.json"}
    model_input_names = ["input_ids", "slot_ids", "row_ids", "attention_mask"]

    def __init__(
        self, vocab_file: str | None = None, units: Sequence[str] = (), slot_types: Sequence[str] = (), **kwargs: Any
    ) -> None:
        if vocab_file is not None:
            saved = json.loads(Path(vocab_file).read_bytes())
            if saved["format_version"] != _FORMAT_VERSION:
                raise ValueError(f"{vocab_file} has format version {saved['format_version']}; upgrade irltt")
            units, slot_types = saved["units"], saved["slot_types"]
        self.units = [*_SPECIAL.values(), *units]
        self.slot_types = {name: index for index, name in enumerate(slot_types, 1)}
        # Without the special tokens, so that a cell that holds "</s>" stays a value.
        self.unit_ids = {unit: index for index, unit in enumerate(units, len(_SPECIAL))}
        super().__init__(**(_SPECIAL | kwargs))

    @classmethod
    def from_corpus(cls, corpus: Iterable[tuple[Table, Sequence[str]]], min_count: int = 5) -> "PointerTokenizer":
        """Keep the units that the references use `min_count` times and, unless that is 1, for several tables."""
        uses: Counter[str] = Counter()
        tables: Counter[str] = Counter()
        slot_types: set[str] = set()
        for table, references in corpus:
            types, values, _ = zip(*_slots(table), strict=True)
            units = [unit for text in references for unit in split_units(text, values)]
            uses.update(units)
            tables.update(set(units))
            slot_types.update(types)
        kept = [unit for unit, n in uses.most_common() if n >= min_count and tables[unit] >= min(min_count, 2)]
        return cls(units=kept, slot_types=sorted(slot_types))

    def __call__(self, tables: Table | Sequence[Table], return_tensors: str | None = None, **_: Any) -> BatchEncoding:
        """Encode a table or a list of tables, padded on the right. A table is a dict or a list of slots."""
        is_one = isinstance(tables, Mapping) or (isinstance(tables[0], Mapping) and "slot" in tables[0])
        batch: Any = [tables] if is_one else tables
        rows = []
        for table in batch:
            ids = self._value_ids(table)
            rows.append([(ids[value], self.slot_types.get(kind, 0), row, 1) for kind, value, row in _slots(table)])
        width = max(map(len, rows))
        data = {
            name: [[slot[field] for slot in row] + [0] * (width - len(row)) for row in rows]
            for field, name in enumerate(self.model_input_names)
        }
        return BatchEncoding(data, tensor_type=return_tensors)

    def encode_target(self, text: str, table: Table) -> list[int]:
        """The labels for `text`, with the end token."""
        values = self._value_ids(table)
        unknown: int = self.unk_token_id
        ids = [values.get(unit) or self.unit_ids.get(unit, unknown) for unit in split_units(text, values)]
        return [*ids, self.eos_token_id]

    def decode(self, token_ids: Any, table: Table = (), skip_special_tokens: bool = True, **_: Any) -> str:
        units = self.units + [value for _, value, _ in _slots(table)]
        ids = [int(index) for index in token_ids]
        if max(ids, default=0) >= len(units):
            raise ValueError("these ids copy from a table; pass it as decode(ids, table=table)")
        return join_units(units[index] for index in ids if index >= len(_SPECIAL) or not skip_special_tokens)

    def _value_ids(self, table: Table) -> dict[str, int]:
        ids: dict[str, int] = {}
        for index, (_, value, _) in enumerate(_slots(table)):
            ids.setdefault(value, self.unit_ids.get(value, len(self.units) + index))
        return ids

    @property
    def vocab_size(self) -> int:
        return len(self.units)

    def get_vocab(self) -> dict[str, int]:
        return self.unit_ids | {token: index for index, token in enumerate(_SPECIAL.values())}

    def _tokenize(self, text: str, **_: Any) -> list[str]:
        return split_units(text)

    def _convert_token_to_id(self, token: str) -> int:
        return self.units.index(token) if token in _SPECIAL.values() else self.unit_ids.get(token, 1)

    def _convert_id_to_token(self, index: int) -> str:
        return self.units[index]

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return join_units(tokens)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str]:
        path = Path(save_directory, "-".join(filter(None, [filename_prefix, "vocab.json"])))
        saved = {"units": self.units[len(_SPECIAL) :], "slot_types": list(self.slot_types)}
        path.write_text(json.dumps({"format_version": _FORMAT_VERSION, **saved}, ensure_ascii=False), encoding="utf-8")
        return (str(path),)
