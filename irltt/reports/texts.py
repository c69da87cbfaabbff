"""Mark up checked texts and their tables for a page, and put the worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from irltt.faithfulness.checks import FINDINGS, caveat_for, count_in_words, labels_of, recurring_claims
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.typed import is_required
from irltt.faithfulness.variety import Catalogue, Sameness, describe_sameness
from irltt.tables.example import Slot

_EXPLAINED = ("truncated", "broken", "language", "low_quality")

Record = dict[str, Any]  # a text's result with its findings, its "id" and its "table"


@dataclass
class MarkedText:
    """A text and its table, marked up to show what is covered, missing, unsupported or doubtful."""

    result: Record
    slots: list[tuple[str, str, str]]  # name, value, mark
    pieces: list[tuple[str, str]]  # text, marks
    notes: list[str]  # the findings that the marks cannot show in full


@dataclass
class TextList:
    """The worst of some texts, with a summary of them all."""

    size: int
    summary: str
    caveat: str
    variety: str
    is_judged: bool
    shown: list[MarkedText]


def worst_first(records: Sequence[Record], most: int, own: Sameness | None = None) -> TextList:
    """Order the texts by the judge's verdict and scores or, without a judge, by their number of findings.

    `own` says how alike the user's own descriptions are.
    """
    variety = describe_sameness(Catalogue((record["table"], record["text"]) for record in records).sameness(), own)
    counts = Counter(label for record in records for label in labels_of(record))
    shown = list(map(_marked, sorted(records, key=_goodness)[:most]))
    is_judged = any("verdict" in record for record in records)
    return TextList(
        len(records), count_in_words(counts), caveat_for(counts) + recurring_claims(counts), variety, is_judged, shown
    )


def _goodness(record: Record) -> tuple[float, ...]:
    found = sum(len(record[key]) for key in FINDINGS)
    if "verdict" not in record:
        return (-found,)
    # An undescribed row has nothing to read, so it comes after the texts that need review.
    quality = record.get("quality", record["support"] * record["coverage"])  # an earlier release's run has none
    return record["verdict"] == "ready", "empty" in record["problems"], quality, -found


def _marked(record: Record) -> MarkedText:
    table, text, findings = record["table"], record["text"], record["findings"]

    def places(kind: str) -> set[int]:
        return {place for each in findings if each["kind"] == kind for place in range(each["start"], each["end"])}

    words = {place: "covered" for each in mentions(table, text) for span in each.spans for place in range(*span)}
    words |= dict.fromkeys(places("stutter"), "problem") | dict.fromkeys(places("unsupported"), "unsupported")
    sentences = dict.fromkeys(places("pitch"), "pitch") | dict.fromkeys(
        places("doubtful") | places("contradicted"), "doubtful"
    )
    marks = [f"{words.get(place, '')} {sentences.get(place, '')}".strip() for place in range(len(text))]
    pieces = [
        ("".join(text[place] for place in run), mark) for mark, run in groupby(range(len(text)), marks.__getitem__)
    ]
    notes = [each["message"] for each in findings if each["kind"] != "missing" and "column" in each]
    notes += [f"contradicted: {each['words']}" for each in findings if each["kind"] == "contradicted"]
    notes += [each["message"] for each in findings if "source" in each or each["kind"] in _EXPLAINED]
    notes += record.get("repairs", [])
    return MarkedText(record, [_marked_slot(slot, record) for slot in table], pieces, notes)


def _marked_slot(slot: Slot, record: Record) -> tuple[str, str, str]:
    lost = {
        (each.get("column"), each["value"]) for each in record["findings"] if each["kind"] in ("missing", "misplaced")
    }
    is_found = all(mention.spans for mention in mentions([slot], record["text"]))
    if "verdict" in record:  # a judge also knows other words for a value, and sees one in the wrong role
        is_found = lost.isdisjoint([(slot["slot"], slot["value"]), (None, slot.get("subject"))]) and (
            is_found or is_required(slot)
        )
    name = f"{slot['subject']} > {slot['slot']}" if "subject" in slot else slot["slot"]
    return name, slot["value"], "covered" if is_found else "missing" if is_required(slot) else "context"
