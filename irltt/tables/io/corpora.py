"""Recognise a record of E2E, WebNLG, DART, ToTTo or WikiBio by its keys, and rewrite it as a canonical record."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from irltt.errors import InputError
from irltt.tables.cells import as_texts
from irltt.tables.io.formats.corpus_files import webnlg_record, wikibio_record
from irltt.tables.io.formats.items import convert_record

Record = Mapping[str, Any]

_E2E_SLOT = re.compile(r"\s*([^\[\],]+)\[([^\[\]]*)\]\s*(?:,|$)")


def as_canonical(record: Any) -> Any:
    """Return `record` in canonical form if it is from a known corpus, and otherwise unchanged."""
    corpus = _corpus_of(record) if isinstance(record, Mapping) else None
    return convert_record(corpus, _CONVERTERS[corpus], record) if corpus else record


def has_a_row_per_reference(record: Record) -> bool:
    """Tell whether the record's corpus repeats a table for each of its references, as E2E and GEM do."""
    return _corpus_of(record) == "E2E" or "gem_id" in record


def _corpus_of(record: Record) -> str | None:
    mr = record.get("mr", record.get("meaning_representation"))
    if isinstance(mr, str) and "[" in mr:
        return "E2E"
    if "modified_triple_sets" in record or ("gem_id" in record and isinstance(record.get("input"), list)):
        return "WebNLG"
    if "tripleset" in record:
        return "DART"
    if "highlighted_cells" in record:
        return "ToTTo"
    return "WikiBio" if isinstance(record.get("input_text"), Mapping) else None


def _field(items: Any, name: str) -> list[str]:
    """Collect one field of `items`, which is a list of dicts in the files and may be a dict of lists on the Hub."""
    return as_texts(items[name] if isinstance(items, Mapping) else [item[name] for item in items or []])


def _references(record: Record, *own: str) -> list[str]:
    """Return the corpus's `own` references, or else those of its GEM version: `references`, or one `target`."""
    return list(own) or as_texts(record.get("references")) or as_texts(record.get("target"))


def _e2e(record: Record) -> Record:
    mr = record.get("mr") or record["meaning_representation"]
    if _E2E_SLOT.sub("", mr):
        raise InputError(f"expected 'slot[value], slot[value]' in the column mr, got {mr!r:.60}")
    own = [text for name in ("ref", "human_reference", "reference", "text") for text in as_texts(record.get(name))]
    return {"table": _E2E_SLOT.findall(mr), "references": _references(record, *own)}


def _webnlg(record: Record) -> Record:
    triples = record["input"] if "input" in record else record["modified_triple_sets"]["mtriple_set"][0]
    references = _references(record, *_field(record.get("lex"), "text"))
    return webnlg_record(record.get("eid"), triples, references, record.get("category"))


def _dart(record: Record) -> Record:
    table = [
        {"subject": "" if subject == "[TABLECONTEXT]" else subject, "slot": slot, "value": value}
        | ({"role": "context"} if slot == "[TITLE]" else {})
        for subject, slot, value in record["tripleset"]
    ]
    return {"table": table, "references": _references(record, *_field(record.get("annotations"), "text"))}


def _totto(record: Record) -> Record:
    titles = {"page title": record.get("table_page_title"), "section title": record.get("table_section_title")}
    table = [{"slot": name, "value": value, "row": 1, "role": "context"} for name, value in titles.items()]
    grid = list(_with_columns(record["table"]))
    for row, index in record["highlighted_cells"]:
        highlighted, columns = grid[row][index]
        header_rows = [cells for cells in grid[:row] if all(cell["is_header"] for cell, _ in cells)]
        headers = [cell["value"] for cells in header_rows for cell, covered in cells if covered & columns]
        name = " ".join(dict.fromkeys(as_texts(headers))) or "cell"
        table.append({"slot": name, "value": highlighted["value"], "row": row + 2})
    references = _references(record, *_field(record.get("sentence_annotations"), "final_sentence"))
    return {"id": record.get("example_id"), "table": table, "references": references}


def _with_columns(rows: Iterable[Iterable[Record]]) -> Iterator[list[tuple[Record, set[int]]]]:
    """Pair each cell of each row with the columns that it covers. A cell from above may reach down into the row."""
    taken_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        column, covered = 0, []
        for cell in row:
            while taken_until.get(column, 0) > number:
                column += 1
            covered.append(set(range(column, column + min(max(cell["column_span"], 1), 1000))))
            taken_until |= dict.fromkeys(covered[-1], number + max(cell["row_span"], 1))
        yield list(zip(row, covered, strict=True))


def _wikibio(record: Record) -> Record:
    box = record["input_text"]["table"]
    cells = zip(box["column_header"], box["content"], strict=True)
    return wikibio_record(record.get("id"), cells, record.get("target_text") or "")


_CONVERTERS = {"E2E": _e2e, "WebNLG": _webnlg, "DART": _dart, "ToTTo": _totto, "WikiBio": _wikibio}
