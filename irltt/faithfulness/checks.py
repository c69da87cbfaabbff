"""Check one text against its table, and list what it leaves out, what it adds, and what else is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple, Protocol

from irltt.faithfulness.claims import claims_in
from irltt.faithfulness.matching import Pair
from irltt.faithfulness.repeats import find_loop
from irltt.faithfulness.search import Span
from irltt.faithfulness.stutters import stutters
from irltt.faithfulness.typed import answer_of
from irltt.tables.example import Slot, Table

FINDINGS = ("missing", "unsupported", "problems")
PROBLEMS: tuple[str, ...] = ("empty", "cut_off", "loops", "stutter", "outdated")
PROBLEMS += ("truncated", "broken", "language", "low_quality", "template", "borderline")  # these need a judge
SENTENCES = ("contradicted", "doubtful", "pitch")  # the kinds of sentence that a table does not bear out
SCORES = ("support", "coverage", "fluency", "quality")
CAVEAT = "An empty list of unsupported values does not prove a text right: a value in the wrong role is not seen."
_JUDGES_CAVEAT = "How many of the ready texts are faulty is unmeasured, until you have read a random sample of them."
_OTHER_ROWS = {
    "kept": "text(s) that you wrote or approved were kept",
    "outdated": "text(s) that you accepted are outdated, as their rows have changed",
    "blank": "row(s) have no text",
    "error": "row(s) could not be described",
    "language": "text(s) cannot be ready, as the judge reads only English",
}
_CLAIM = "claim: "
_RECURS, _MOST_LISTED = 3, 10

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
        kind: "missing", "unsupported" or one of `PROBLEMS`. A judge adds one of `SENTENCES`, and "misplaced" for
            a value that the text has, but not in its column's role. Only "pitch" is no fault.
        column: The column whose value is missing or contradicted. The subject of a triple has none.
        value: That value, as the table has it.
        words: The words at fault, which are `text[start:end]`.
        source: The row from whose description those words were copied.
    """

    kind: str
    column: str | None = None
    value: str | None = None
    words: str | None = None
    start: int | None = None
    end: int | None = None
    source: str | None = None

    @property
    def message(self) -> str:
        """A short phrase for a spreadsheet's cell."""
        if self.kind in ("missing", "misplaced"):
            fact = f"{self.column}: {self.value}" if self.column else str(self.value)
            return fact if self.kind == "missing" else f"{fact} (misplaced)"
        if self.kind in PROBLEMS and self.value:
            return f"{self.kind}: {self.value}"
        if self.kind in SENTENCES:
            return f"{self.words} (copied from {self.source})" if self.source else str(self.words)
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
    fluency: float = 0.0
    chance: float = 0.0  # that people accept a text with these signals
    pass_mark: float = 0.0
    signals: Mapping[str, float] = field(default_factory=dict)

    @property
    def faults(self) -> list[Finding]:
        """The findings that rule a text out, whatever its signals."""
        return [each for each in self.findings if each.kind not in ("pitch", "low_quality")]

    @property
    def quality(self) -> float:
        """A fault keeps it under the pass mark, and leaves faulty texts in their order."""
        return round(min(self.chance, self.pass_mark * (0.9 + self.chance / 11)) if self.faults else self.chance, 6)

    def with_finding(self, finding: Finding) -> "Check":
        return replace(self, findings=(*self.findings, finding))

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
        return [each.words for each in self.findings if each.kind in ("doubtful", "contradicted")]

    @property
    def contradicted(self) -> list[str | None]:
        """The sentences, and the values in other sentences, that the table says otherwise."""
        is_one = (each.kind == "contradicted" or (each.kind == "unsupported" and each.column) for each in self.findings)
        return [each.words for each in compress(self.findings, is_one)]

    @property
    def pitch(self) -> list[str | None]:
        return [each.words for each in self.findings if each.kind == "pitch"]

    @property
    def verdict(self) -> str | None:
        """Only a judge gives one."""
        return None if self.support is None else "review" if self.faults or self.chance < self.pass_mark else "ready"

    def to_dict(self, explain: bool = True) -> dict[str, Any]:
        """Give the record that users get. `explain` adds each finding's column and place, as a judge always does."""
        keys = ["text", *FINDINGS, *((*SENTENCES, *SCORES, "verdict") if self.verdict else ())]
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
    names = ("support", "coverage", "fluency", "chance") if checks[0].verdict else ()
    worst: dict[str, Any] = {name: min(getattr(each, name) for each in checks) for name in names}
    return replace(checks[0], findings=tuple(each for check in checks for each in check.findings), **worst)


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
    found += ["language"] * ("language" in result["problems"])
    found += {_CLAIM + words for words in result.get("doubtful", ())}
    return ["texts", *found, *([result["verdict"]] if "verdict" in result else [])]


def count_in_words(counts: Counter[str]) -> str:
    """Say how many texts have each kind of finding. `counts` counts what `labels_of` gives."""
    is_judged = counts["ready"] or counts["review"]
    verdicts = f"{counts['ready']} are ready and {counts['review']} need review: " if is_judged else ""
    doubtful = f"{counts['doubtful']} have a doubtful sentence, " if is_judged else ""
    others = "have another problem, such as their wording" if is_judged else "stutter, loop, are cut off or are empty"
    return (
        f"{verdicts}{counts['missing']} leave a value out, {counts['unsupported']} make an unsupported claim, "
        f"{doubtful}and {counts['problems']} {others}"
    )


def caveat_for(counts: Counter[str]) -> str:
    return _JUDGES_CAVEAT if counts["ready"] else "" if counts["review"] else CAVEAT


def summarize_findings(counts: Counter[str], audit: str = "") -> str:
    """Sum up a check for the terminal. `counts` counts what `labels_of` gives."""
    others = "".join(f" {counts[label]} {words}." for label, words in _OTHER_ROWS.items() if counts[label])
    ending = f"{audit or caveat_for(counts)}{recurring_claims(counts)}"
    return f"Of {counts['texts']} texts, {count_in_words(counts)}.{others}{' ' * ending[:1].isalnum()}{ending}"


def recurring_claims(counts: Counter[str]) -> str:
    """List once the claims of fact that many texts make and their rows lack, for the user to confirm."""
    claims = Counter({label.removeprefix(_CLAIM): n for label, n in counts.items() if label.startswith(_CLAIM)})
    lines = [f"\n  {n} times: {words}" for words, n in claims.most_common(_MOST_LISTED) if n >= _RECURS]
    advice = "If one holds for every row, give it as --always-true, or under scoring.always_true in a recipe"
    return f"\nThese claims recur, and their rows do not bear them out. {advice}:{''.join(lines)}" if lines else ""
