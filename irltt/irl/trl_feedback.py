"""Find the choices, labels and ratings in the data set of one of TRL's trainers."""

from collections.abc import Mapping
from typing import Any

from more_itertools import first, take

from irltt.errors import located
from irltt.irl.feedback import MOST_TEXTS, Judged, judged_texts
from irltt.irl.trl_batch import prompt_as_table
from irltt.tables.columns import NO_ROLES
from irltt.tables.example import Example
from irltt.tables.feedback import FeedbackColumns, is_feedback_name


class TrlFeedback:
    """A label or a rating judges the column `completion`, or else the demonstrations in `column`."""

    def __init__(self, dataset: Any = (), column: str | None = None) -> None:
        self._column, self._rows = column, []
        if any(map(is_feedback_name, first(dataset, ()))):
            is_large = hasattr(dataset, "__len__") and len(dataset) > MOST_TEXTS
            self._rows = take(MOST_TEXTS, dataset.shuffle(seed=0) if is_large else dataset)  # it may be sorted by label
        records = list(map(self._record, self._rows))
        self._columns = FeedbackColumns.find(records, NO_ROLES, is_expected=False) if records else FeedbackColumns({})

    def texts(self) -> list[Judged]:
        examples = []
        for number, row in enumerate(self._rows if self._columns.names else ()):
            examples.append(Example(str(number), prompt_as_table(row["prompt"]), [], extra=row))
            with located(f"row {number + 1} of the data set"):
                self._columns.add_to(examples[-1], self._cells(row))
        return judged_texts(examples)

    def message(self, judged: Judged) -> Any:
        """The cell that holds a judged text, which may have reasoning beside it."""
        name = "completion" if judged.kind != "choice" else "chosen" if judged.value else "rejected"
        cell = self._cells(judged.example.extra)[name]
        return judged.text if isinstance(cell[0], str | list) else cell

    def without_disliked(self, batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """Take from a batch's columns the demonstrations that are labelled as bad, or are rated low."""
        if self._column not in batch:
            return batch
        rows = (dict(zip(batch, cells, strict=True)) for cells in zip(*batch.values(), strict=True))
        return batch | {self._column: [row[self._column] if self.likes(row) else None for row in rows]}

    def likes(self, row: Mapping[str, Any]) -> bool:
        """Tell whether nothing is said against the row's demonstration."""
        return not self._columns.names or "completion" in self._rows[0] or self._columns.is_liked(self._cells(row))

    def _cells(self, row: Mapping[str, Any]) -> dict[str, Any]:
        record = self._record(row)
        return {key: record.get(name) for key, name in self._columns.names.items()}

    def _record(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Without a `completion`, a `label` that is not true or false is likelier to be the right answer."""
        record = {name: cell for name, cell in row.items() if is_feedback_name(name) or name == "completion"}
        if "completion" not in row and self._column:
            record = {name: cell for name, cell in record.items() if name != "label" or isinstance(cell, bool)}
            record["completion"] = row.get(self._column)
        return record
