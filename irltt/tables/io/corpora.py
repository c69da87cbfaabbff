"""Recognise a record of E2E, WebNLG, DART, ToTTo or WikiBio by its keys, and rewrite it as a canonical record."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from irltt.errors import InputError, unknown
from irltt.tables.cells import as_text, as_texts
from irltt.tables.io.formats.corpus_files import wikibio_record
from irltt.tables.io.formats.items import convert_record
from irltt.tables.io.formats.record_files import LOGIC_NLG
from irltt.tables.io.notes import Notes

Record = Mapping[str, Any]

_E2E_SLOT = re.compile(r"\s*+([^\[\],]++)\[([^\[\]]*+)\]\s*+(?:,|$)")
_E2E_SLOTS = re.compile(f"(?:{_E2E_SLOT.pattern})*+")
_E2E_TEXTS = ("ref", "human_reference", "reference", "text")
_DIALOGUE_ACT = re.compile(r"\s*(\??\w+) ?\((.*)\)\s*", re.DOTALL)
_NO_SUBJECT = ("[TABLECONTEXT]", "[tablecontext]")  # DART's stand-in for the table as a whole


class Corpora:
    """Converts the records of one source, whose name is `source`. It reads WebNLG's texts in one `language`."""

    def __init__(self, source: str, language: str | None, note: Notes) -> None:
        self._note = note
        self._source, self._language = source or "the tables", language and _language_of(language)
        self._has_chosen = False
        self._ids: Counter[str] = Counter()

    def as_canonical(self, record: Any) -> Any:
        """Return `record` in canonical form if it is from a known corpus, and otherwise unchanged."""
        corpus = _corpus_of(record) if isinstance(record, Mapping) else None
        if corpus == "LogicNLG":
            raise InputError(LOGIC_NLG)
        convert = {"E2E": _e2e, "WebNLG": self._webnlg, "DART": _dart, "ToTTo": _totto, "WikiBio": _wikibio}
        return convert_record(corpus, convert[corpus], record) if corpus else record

    def _webnlg(self, record: Record) -> Record:
        triples = record["input"] if "input" in record else record["modified_triple_sets"]["mtriple_set"][0]
        parts = [[part.strip().strip('"').replace("_", " ") for part in triple.split(" | ", 2)] for triple in triples]
        canonical = {
            "id": self._unique(as_text(record.get("eid"))),
            "table": _triple_slots(parts),
            "references": _references(record, *self._texts(record)),
            "category": record.get("category"),
        }
        return canonical | ({"test_category": record["test_category"]} if record.get("test_category") else {})

    def _unique(self, id: str) -> str:
        """Number an id that has come before. On the Hub, the entries of all of WebNLG's files stand together."""
        self._ids[id] += 1
        return f"{id}#{self._ids[id]}" if id and self._ids[id] > 1 else id

    def _texts(self, record: Record) -> list[str]:
        lex = record.get("lex") or []
        if isinstance(lex, Mapping):
            pairs = list(zip(lex.get("lang") or [""] * len(lex["text"]), lex["text"], strict=True))
        else:
            pairs = [(item.get("lang"), item["text"]) for item in lex]
        if pairs and not self._has_chosen:
            self._choose_language(record.get("languages") or [language for language, _ in pairs])
        return as_texts([text for language, text in pairs if _language_of(language) == self._language])

    def _choose_language(self, languages: list[str | None]) -> None:
        known = list(dict.fromkeys(map(_language_of, languages)))
        if self._language is None:
            self._language = "en" if "en" in known else known[0]
            if len(known) > 1:
                found = f"has texts in {', '.join(known)}; reading those in {self._language}"
                self._note(self._source, f"{found}; choose with --language (language)")
        elif self._language not in known:
            raise unknown("language", self._language, known)
        self._has_chosen = True


def _language_of(tag: str | None) -> str:
    """Drop the region of a tag such as `en-GB`. WebNLG's English texts often name no language."""
    return (tag or "").partition("-")[0].strip().lower() or "en"


def is_from_a_corpus(record: Record) -> bool:
    return _corpus_of(record) is not None


def has_a_row_per_reference(record: Record) -> bool:
    """Tell whether the record's corpus repeats a table for each of its references, as E2E and GEM do."""
    return _corpus_of(record) == "E2E" or "gem_id" in record


def _corpus_of(record: Record) -> str | None:
    mr = record.get("mr", record.get("meaning_representation"))
    if isinstance(mr, str) and ("[" in mr or mr.endswith("()") or record.keys() == {"mr", "ref"}):
        return "E2E"
    if "modified_triple_sets" in record or ("gem_id" in record and isinstance(record.get("input"), list)):
        return "WebNLG"
    if "tripleset" in record:
        return "DART"
    if "highlighted_cells" in record:
        return "ToTTo"
    if "table" in record and "linked_columns" in record or "table_cont" in record and "logic_str" in record:
        return "LogicNLG"
    return "WikiBio" if isinstance(record.get("input_text"), Mapping) else None


def _field(items: Any, name: str) -> list[str]:
    """Collect one field of `items`, which is a list of dicts in the files and may be a dict of lists on the Hub."""
    return as_texts(items[name] if isinstance(items, Mapping) else [item[name] for item in items or []])


def _references(record: Record, *own: str) -> list[str]:
    """Return the corpus's `own` references, or else those of its GEM version: `references`, or one `target`."""
    return list(own) or as_texts(record.get("references")) or as_texts(record.get("target"))


def _e2e(record: Record) -> Record:
    """Read `name[Aromi], food[Thai]`, or ViGGO's dialogue act `inform(name[Portal], year[2007])`."""
    mr = record.get("mr") or record.get("meaning_representation", "")
    act = _DIALOGUE_ACT.fullmatch(mr)
    if not _E2E_SLOTS.fullmatch(listed := act[2] if act else mr):
        raise InputError(f"expected 'slot[value], slot[value]' in the column mr, got {mr!r:.60}")
    slots = _E2E_SLOT.findall(listed)
    table = [{"slot": name, "value": value} for name, value in slots]
    if act:  # a slot without a value is one that the act asks about
        context = [("act", act[1]), *(("asks about", name) for name, value in slots if not value.strip())]
        table = [{"slot": name, "value": value, "role": "context"} for name, value in context] + table
    own = [text for name in _E2E_TEXTS if name in record for text in as_texts(record[name])]
    return {"table": table, "references": _references(record, *own)}


def _dart(record: Record) -> Record:
    references = _references(record, *_field(record.get("annotations"), "text"))
    return {"table": _triple_slots(record["tripleset"]), "references": references}


def _triple_slots(triples: Iterable[Iterable[str]]) -> list[dict[str, str]]:
    return [
        {
            "subject": "" if subject in _NO_SUBJECT else subject,
            "slot": slot,
            "value": "" if value in _NO_SUBJECT else value,
        }
        | ({"role": "context"} if slot in ("[TITLE]", "[title]") else {})
        for subject, slot, value in triples
    ]


def _totto(record: Record) -> Record:
    titles = {"page title": record.get("table_page_title"), "section title": record.get("table_section_title")}
    table = [{"slot": name, "value": value, "row": 1, "role": "context"} for name, value in titles.items()]
    grid = list(_with_columns(record["table"]))
    header_rows = [number for number, cells in enumerate(grid) if all(cell["is_header"] for cell, _ in cells)]
    for row, index in record["highlighted_cells"]:
        highlighted, columns = grid[row][index]
        above = [pair for number in header_rows if number < row for pair in grid[number]]
        headers = [cell["value"] for cell, covered in above if covered & columns]
        name = " ".join(dict.fromkeys(as_texts(headers))) or "cell"
        table.append({"slot": name, "value": highlighted["value"], "row": row + 2})
    references = _references(record, *_field(record.get("sentence_annotations"), "final_sentence"))
    references = [text for text in references if text.lower() != "none"]  # the Hub's mark for a hidden reference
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
