"""Write the report on a run, or on checked texts, as one HTML file that needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from irltt.faithfulness.checks import Case, Checker, check_cases
from irltt.faithfulness.judging.style import HouseStyle
from irltt.metrics.names import WEIGHT_HEADINGS, format_score, format_weight, weight_rows
from irltt.pretrained.saved import DESCRIBED_FILE, SavedReward, SavedWriter, describe_evidence
from irltt.reports.charts import COLORS, training_charts, validation_charts
from irltt.reports.runs import StageRun, read_run, read_texts
from irltt.reports.texts import TextList, worst_first
from irltt.storage.files import write_text

REPORT_FILE = "report.html"
_MOST_TEXTS = 100  # for each stage
_MOST_CHECKED_TEXTS = 2000
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("irltt.reports", "."),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def write_report(folder: Path) -> None:
    write_text(folder / REPORT_FILE, report_page([folder]))


def report_page(folders: Sequence[Path], judge: Checker | None = None) -> str:
    """Make one page that compares all the stages of the finished runs in `folders`. A `Judge` reads their texts."""
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else list(map(str, folders))
    prefixes = [f"{name}: " for name in names] if len(folders) > 1 else [""]
    stages = [stage for run in map(read_run, folders, prefixes) for stage in run]
    return _page(
        "report.html.jinja",
        title=", ".join(names),
        stages=stages,
        described=_described(folders[0], stages) if len(folders) == 1 else None,
        writer=_writer(folders[0]) if len(folders) == 1 else None,
        validation_charts=validation_charts(stages),
        training_charts=training_charts,
        texts_of=lambda stage: _texts_of(stage, judge),
        score=format_score,
        weight=format_weight,
        weight_headings=WEIGHT_HEADINGS,
        weight_rows=weight_rows,
        describe_evidence=describe_evidence,
        colors=COLORS,
    )


def checked_page(title: str, records: Sequence[dict[str, Any]]) -> str:
    """Make a page of texts that are checked already. Each record is a text's result, with its "id" and "table"."""
    return _page("checked.html.jinja", title=title, texts=worst_first(records, _MOST_CHECKED_TEXTS))


def _described(folder: Path, stages: Sequence[StageRun]) -> TextList | None:
    """The texts that a recipe wrote for the rows without a description."""
    records = read_texts(folder / DESCRIBED_FILE)
    writer = SavedWriter.folder_in(folder)
    sameness = HouseStyle.from_pretrained(writer).sameness if writer else stages[-1].sameness
    return worst_first(records, _MOST_TEXTS, sameness) if records else None


def _writer(run: Path) -> dict[str, Any] | None:
    folder = SavedWriter.folder_in(run)
    return vars(SavedWriter.load(folder)) | {"weights": SavedReward.find(str(folder)).weights} if folder else None


def _texts_of(stage: StageRun, judge: Checker | None) -> TextList:
    """Check a stage's texts, unless a recipe has judged them and no other judge is given."""
    records = stage.predictions
    if judge or not all("verdict" in record for record in records):
        cases = [Case(record["table"], record["text"], record["cut_off"]) for record in records]
        pairs = zip(records, check_cases(cases, judge, progress=True), strict=True)
        records = [{"id": record["id"], "table": record["table"], **check.to_dict()} for record, check in pairs]
    return worst_first(records, _MOST_TEXTS, stage.sameness)


def _page(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)
