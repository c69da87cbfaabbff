"""Write the report: one HTML file that needs no network and runs no script."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from irltt.faithfulness.checks import CAVEAT, FINDINGS, check_text
from irltt.faithfulness.claims import claims
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.typed import is_required
from irltt.metrics.names import format_score
from irltt.reports.charts import COLORS, training_charts, validation_charts
from irltt.reports.runs import read_run
from irltt.storage import write_text

REPORT_FILE = "report.html"
_MOST_TEXTS = 100  # for each stage


@dataclass
class MarkedText:
    """A generated text and its table, marked up to show what is covered, missing or unsupported."""

    id: str
    slots: list[tuple[str, str, str]]  # name, value, mark
    pieces: list[tuple[str, str]]  # text, mark
    problems: list[str]


def write_report(folders: Sequence[Path], output: Path) -> None:
    """Write one page that compares all the stages of the finished runs in `folders`."""
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else list(map(str, folders))
    prefixes = [f"{name}: " for name in names] if len(folders) > 1 else [""]
    stages = [stage for run in map(read_run, folders, prefixes) for stage in run]
    loader = jinja2.PackageLoader("irltt.reports", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    page = environment.get_template("report.html.jinja").render(
        title=", ".join(names),
        stages=stages,
        validation_charts=validation_charts(stages),
        training_charts=training_charts,
        worst_first=_worst_first,
        score=format_score,
        caveat=CAVEAT,
        colors=COLORS,
    )
    write_text(output, page)


def _worst_first(predictions: Sequence[dict[str, Any]]) -> tuple[Counter[str], list[MarkedText]]:
    """Count the texts with each kind of finding, and mark up the texts that have the most findings."""
    checked = [(record, check_text(record["table"], record["text"], record["cut_off"])) for record in predictions]
    checked.sort(key=lambda pair: -sum(map(len, pair[1].values())))
    counts = Counter(key for _, findings in checked for key in FINDINGS if findings[key])
    return counts, [_marked(record, findings) for record, findings in checked[:_MOST_TEXTS]]


def _marked(record: dict[str, Any], findings: dict[str, list[str]]) -> MarkedText:
    table, text = record["table"], record["text"]
    covered = [(*span, "covered") for mention in mentions(table, text) for span in mention.spans]
    unsupported = [(claim.start, claim.end, "unsupported") for claim in claims(table, text) if not claim.supported]
    marks = {index: mark for start, end, mark in covered + unsupported for index in range(start, end)}
    runs = groupby(range(len(text)), lambda index: marks.get(index, ""))
    pieces = [("".join(text[index] for index in run), mark) for mark, run in runs]
    slots = []
    for slot in table:
        found = all(mention.spans for mention in mentions([slot], text))
        name = f"{slot['subject']} > {slot['slot']}" if "subject" in slot else slot["slot"]
        slots.append((name, slot["value"], "covered" if found else "missing" if is_required(slot) else "context"))
    return MarkedText(record["id"], slots, pieces, findings["problems"])
