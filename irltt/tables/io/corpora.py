"""Records of the field's data sets, in their own files' schemas and the Hub's, as canonical records."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from irltt.errors import InputError
from irltt.tables.records import as_texts

Record = Mapping[str, Any]

_E2E_SLOT = re.compile(r"\s*([^\[\],]+)\[([^\[\]]*)\]\s*(?:,|$)")
_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}


def as_canonical(record: Any) -> Any:
    """`record` in canonical form if it is of a known data set, and otherwise as it is."""
    if not isinstance(record, Mapping) or (convert := _converter(record)) is None:
        return record
    try:
        return convert(record)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"looks like a record of {convert.__doc__} but is not whole ({error!r:.80})") from error


def has_a_row_per_reference(record: Record) -> bool:
    return _converter(record) is _e2e or "gem_id" in record


def _converter(record: Record) -> Callable[[Record], Record] | None:
    mr = record.get("mr", record.get("meaning_representation"))
    if isinstance(mr, str) and "[" in mr:
        return _e2e
    if "modified_triple_sets" in record or ("gem_id" in record and isinstance(record.get("input"), list)):
        return _webnlg
    if "tripleset" in record:
        return _dart
    if "highlighted_cells" in record:
        return _totto
    return _wikibio if isinstance(record.get("input_text"), Mapping) else None


def _field(items: Any, name: str) -> list[str]:
    """The files hold a list of dicts, where the Hub may hold a dict of lists."""
    return as_texts(items[name] if isinstance(items, Mapping) else [item[name] for item in items or []])


def _references(record: Record, *own: str) -> list[str]:
    """The Hub's GEM versions have `references` or, for training, one `target`."""
    return list(own) or as_texts(record.get("references")) or as_texts(record.get("target"))


def _e2e(record: Record) -> Record:
    """E2E"""
    mr = record.get("mr") or record["meaning_representation"]
    if _E2E_SLOT.sub("", mr):
        raise InputError(f"expected 'slot[value], slot[value]' in the column mr, got {mr!r:.60}")
    own = [text for name in ("ref", "human_reference", "reference", "text") for text in as_texts(record.get(name))]
    return {"table": _E2E_SLOT.findall(mr), "references": _references(record, *own)}


def _webnlg(record: Record) -> Record:
    """WebNLG"""
    triples = record["input"] if "input" in record else record["modified_triple_sets"]["mtriple_set"][0]
    # Its names are those of web pages: with underscores, and literals in quotation marks.
    parts = [[part.strip().strip('"').replace("_", " ") for part in triple.split(" | ", 2)] for triple in triples]
    return {
        "id": record.get("eid"),
        "table": [{"subject": subject, "slot": slot, "value": value} for subject, slot, value in parts],
        "references": _references(record, *_field(record.get("lex"), "text")),
        "category": record.get("category"),
    }


def _dart(record: Record) -> Record:
    """DART"""
    table = [
        {"subject": "" if subject == "[TABLECONTEXT]" else subject, "slot": slot, "value": value}
        | ({"role": "context"} if slot == "[TITLE]" else {})
        for subject, slot, value in record["tripleset"]
    ]
    return {"table": table, "references": _references(record, *_field(record.get("annotations"), "text"))}


def _totto(record: Record) -> Record:
    """ToTTo"""
    titles = {"page title": record.get("table_page_title"), "section title": record.get("table_section_title")}
    table = [{"slot": name, "value": value, "row": 1, "role": "context"} for name, value in titles.items()]
    columns = list(_grid_columns(record["table"]))
    for row, index in record["highlighted_cells"]:
        headers = [
            cell["value"]
            for above in range(row)
            for cell, covered in zip(record["table"][above], columns[above], strict=True)
            if cell["is_header"]
            and covered & columns[row][index]
            and all(c["is_header"] for c in record["table"][above])
        ]
        name = " ".join(dict.fromkeys(as_texts(headers))) or "cell"
        table.append({"slot": name, "value": record["table"][row][index]["value"], "row": row + 2})
    references = _references(record, *_field(record.get("sentence_annotations"), "final_sentence"))
    return {"id": record.get("example_id"), "table": table, "references": references}


def _grid_columns(rows: Iterable[Iterable[Record]]) -> Iterator[list[set[int]]]:
    """The columns that each cell covers, given that cells above it may reach down into its row."""
    taken_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        column, covered = 0, []
        for cell in row:
            while taken_until.get(column, 0) > number:
                column += 1
            covered.append(set(range(column, column + min(max(cell["column_span"], 1), 1000))))
            taken_until |= dict.fromkeys(covered[-1], number + max(cell["row_span"], 1))
        yield covered


def _wikibio(record: Record) -> Record:
    """WikiBio"""
    box = record["input_text"]["table"]
    table = [(slot, _unescaped(value)) for slot, value in zip(box["column_header"], box["content"], strict=True)]
    return {"id": record.get("id"), "table": table, "references": [_unescaped(record.get("target_text") or "")]}


def _unescaped(text: str) -> str:
    return " ".join(_BRACKETS.get(word, word) for word in text.split() if word != "<none>")
