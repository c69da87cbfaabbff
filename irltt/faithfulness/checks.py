"""Check one text against its table, and list what it leaves out, what it adds, and what else is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from irltt.faithfulness.claims import claims_in
from irltt.faithfulness.matching import Pair
from irltt.faithfulness.repeats import find_loop
from irltt.faithfulness.search import Span
from irltt.faithfulness.stutters import stutters
from irltt.faithfulness.typed import answer_of
from irltt.tables.example import Slot, Table

FINDINGS = ("missing", "unsupported", "problems")
PROBLEMS = ("empty", "cut_off", "loops", "stutter", "outdated")
CAVEAT = "An empty list of unsupported values does not prove a text right: a value in the wrong role is not seen."
_JUDGES_CAVEAT = "The judge misses some faults, and it does not judge grammar, so read a sample of the ready texts."
_OTHER_ROWS = {
    "kept": "text(s) that you wrote or approved were kept",
    "outdated": "text(s) that you accepted are outdated, as their rows have changed",
    "blank": "row(s) have no text",
    "error": "row(s) could not be described",
}

_TOGETHER = 32  # texts; the caches of `search_in` and `readings` must hold them all


class Case(NamedTuple):
    """A text to check, with its table. `cut_off` says that generation stopped at the length limit."""

    table: Table
    text: str
    cut_off: bool = False


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a text.

    Attributes:
        kind: "missing", "unsupported" or one of `PROBLEMS`. A judge adds "doubtful" for a sentence, and "misplaced"
            for a value that the text has, but not in its column's role.
        column: The column whose value is missing or contradicted. The subject of a triple has none.
        value: That value, as the table has it.
        words: The words at fault, which are `text[start:end]`.
    """

    kind: str
    column: str | None = None
    value: str | None = None
    words: str | None = None
    start: int | None = None
    end: int | None = None

    @property
    def message(self) -> str:
        """A short phrase for a spreadsheet's cell."""
        if self.kind in ("missing", "misplaced"):
            fact = f"{self.column}: {self.value}" if self.column else str(self.value)
            return fact if self.kind == "missing" else f"{fact} (misplaced)"
        if self.kind == "outdated":
            return f"outdated: {self.value}"
        if self.kind in PROBLEMS:
            return f'{self.kind}: "{self.words}"' if self.words else self.kind
        return f'"{self.words}" ({self.column} is {self.value})' if self.column else f'"{self.words}"'

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None} | {"message": self.message}


@dataclass(frozen=True)
class Check:
    """What is known of one text: its findings and, if a judge has read it, the scores that docs/judge.md explains."""

    text: str
    findings: tuple[Finding, ...] = ()
    support: float | None = None
    coverage: float | None = None

    @property
    def missing(self) -> list[str | None]:
        return [_missing_value(each) for each in self.findings if each.kind in ("missing", "misplaced")]

    @property
    def unsupported(self) -> list[str | None]:
        return list({each.words: None for each in self.findings if each.kind == "unsupported"})

    @property
    def problems(self) -> list[str]:
        return list({each.kind: None for each in self.findings if each.kind in PROBLEMS})

    @property
    def doubtful(self) -> list[str | None]:
        return [each.words for each in self.findings if each.kind == "doubtful"]

    @property
    def verdict(self) -> str | None:
        """Only a judge gives one."""
        return None if self.support is None else "review" if self.findings else "ready"

    def to_dict(self, explain: bool = True) -> dict[str, Any]:
        """Give the record that users get. `explain` adds each finding's column and place, as a judge always does."""
        keys = ["text", *FINDINGS, *(("doubtful", "support", "coverage", "verdict") if self.verdict else ())]
        record = {key: getattr(self, key) for key in keys}
        return record | {"findings": [each.to_dict() for each in self.findings]} if explain or self.verdict else record


class Checker(Protocol):
    """A `Judge`, which is built on this module."""

    def check(self, cases: Sequence[Case], progress: bool = False) -> list[Check]: ...


def find_faults(table: Table, text: str, cut_off: bool = False) -> list[Finding]:
    """Return the missing values in the table's order, the unsupported claims in the text's, and then the problems."""
    return next(_faults_of_each([Case(table, text, cut_off)]))


def _faults_of_each(cases: Sequence[Case]) -> Iterator[list[Finding]]:
    """Take a few texts through each step together, which keeps that step's code in the processor's caches."""
    for start in range(0, len(cases), _TOGETHER):
        few = cases[start : start + _TOGETHER]
        pairs = [Pair(case.table, case.text) for case in few]
        steps = [list(map(step, pairs)) for step in (_missing, _unsupported, _repeats)]
        for (_, text, cut_off), missing, unsupported, repeats in zip(few, *steps, strict=True):
            problems = [Finding(kind) for kind, holds in (("empty", not text.strip()), ("cut_off", cut_off)) if holds]
            yield missing + unsupported + problems + repeats


def _missing(pair: Pair) -> list[Finding]:
    missing = [mention for mention in pair.mentions() if mention.required and not mention.spans]
    return [Finding("missing", None if each.is_subject else each.slot["slot"], each.value) for each in missing]


def _unsupported(pair: Pair) -> list[Finding]:
    return [_at("unsupported", pair.text, claim[:2], claim.against) for claim in claims_in(pair) if not claim.supported]


def _repeats(pair: Pair) -> list[Finding]:
    if loop := find_loop(pair.mentions(), pair.text):  # which says more than its stutters would
        return [_at("loops", pair.text, loop)]
    return [_at("stutter", pair.text, span) for span in stutters(pair.table, pair.text)]


def _at(kind: str, text: str, span: Span, slot: Slot | None = None) -> Finding:
    column, value = (slot["slot"], slot["value"]) if slot else (None, None)
    return Finding(kind, column, value, text[slice(*span)], *span)


def _missing_value(finding: Finding) -> str | None:
    """Return the bare value, unless it is a yes or a no, which says nothing without its column."""
    column, value = finding.column, finding.value
    is_answer = column and value and answer_of(Slot(slot=column, value=value, row=1)) is not None
    return f"{column}: {value}" if is_answer else value


def check_text(table: Table, text: str, cut_off: bool = False) -> Check:
    """Check one text with the matcher. `cut_off` says that generation stopped at the length limit.

    Example:
        >>> table = [{"slot": "name", "value": "Ada"}, {"slot": "born", "value": "1815"}]
        >>> check = check_text(table, "Ada was born in Oslo.")
        >>> check.missing, check.unsupported, check.problems, check.findings[0].message
        (['1815'], ['Oslo'], [], 'born: 1815')
    """
    return check_cases([Case(table, text, cut_off)])[0]


def check_cases(cases: Sequence[Case], judge: Checker | None = None, progress: bool = False) -> list[Check]:
    """Check each case with the `Judge` if there is one, and otherwise with the matcher."""
    if judge:
        return judge.check(cases, progress)
    return [Check(case.text, tuple(faults)) for case, faults in zip(cases, _faults_of_each(cases), strict=True)]


def worst_of(checks: Sequence[Check]) -> Check:
    """Join the checks of one table's texts: the first text with all the findings, and the worst scores."""
    scores = ([each.support for each in checks], [each.coverage for each in checks])
    support, coverage = (min((score for score in own if score is not None), default=None) for own in scores)
    return Check(checks[0].text, tuple(each for check in checks for each in check.findings), support, coverage)


def labels_of(result: Mapping[str, Any]) -> list[str]:
    """Name all that a text's result counts towards in a summary: "texts", its kinds of finding, and its verdict.

    A row without a text is no faulty text, and a person's text that was kept is no draft.
    """
    if result.get("blank") or "error" in result:
        return ["error" if "error" in result else "blank"]
    if result.get("kept"):
        return ["outdated" if "outdated" in result["problems"] else "kept"]
    found = [key for key in (*FINDINGS, "doubtful") if result.get(key)]
    found += ["outdated"] * ("outdated" in result["problems"])
    return ["texts", *found, *([result["verdict"]] if "verdict" in result else [])]


def count_in_words(counts: Counter[str]) -> str:
    """Say how many texts have each kind of finding. `counts` counts what `labels_of` gives."""
    is_judged = counts["ready"] or counts["review"]
    verdicts = f"{counts['ready']} are ready and {counts['review']} need review: " if is_judged else ""
    doubtful = f"{counts['doubtful']} have a doubtful sentence, " if is_judged else ""
    return (
        f"{verdicts}{counts['missing']} leave a value out, {counts['unsupported']} make an unsupported claim, "
        f"{doubtful}and {counts['problems']} stutter, loop, are cut off or are empty"
    )


def caveat_for(counts: Counter[str]) -> str:
    return _JUDGES_CAVEAT if counts["ready"] or counts["review"] else CAVEAT


def summarize_findings(counts: Counter[str]) -> str:
    """Sum up a check for the terminal. `counts` counts what `labels_of` gives."""
    others = "".join(f" {counts[label]} {words}." for label, words in _OTHER_ROWS.items() if counts[label])
    return f"Of {counts['texts']} texts, {count_in_words(counts)}.{others} {caveat_for(counts)}"
