"""The steps of mending a text: drop its false sentences, and find the facts that it then lacks."""

from dataclasses import dataclass, field

from irltt.faithfulness.checks import Check, Finding
from irltt.faithfulness.judging.facts import name_slot
from irltt.faithfulness.matching import find_value
from irltt.faithfulness.pruning import without_faults
from irltt.generation.contest import is_borderline
from irltt.generation.drafting import Candidate
from irltt.generation.parts import FACTS_PER_PART, parts_of, plain_text
from irltt.tables.example import Example, Table


@dataclass
class Told:
    """The text for one part of a table."""

    part: Table
    text: str
    is_plain: bool = False  # whether a template wrote it, because the model could not
    cut_off: bool = False

    @classmethod
    def plainly(cls, part: Table) -> "Told":
        return cls(part, plain_text(part), is_plain=True)

    @property
    def repair(self) -> str:
        columns = dict.fromkeys(slot["slot"] for slot in self.part if slot is not name_slot(self.part)) or ["the name"]
        return f"added a {'plain ' * self.is_plain}sentence for {', '.join(columns)}"


@dataclass
class Work:
    """A table's text as it stands, and what has been done to it."""

    example: Example
    number: int  # its place among the tables of a call
    check: Check = Check("")
    repairs: list[str] = field(default_factory=list)
    spare: list[Candidate] = field(default_factory=list)  # those that lost, whose sentences may yet serve
    tries: int = 0  # the whole texts that were judged
    has_a_template: bool = False

    def finish(self) -> "Work":
        """Mark what the judge cannot see in a text, since it lies in how the text came about."""
        if self.has_a_template:
            self.check = self.check.with_finding(Finding("template"))
        elif self.check.verdict == "ready" and is_borderline(self.check, self.tries):
            self.check = self.check.with_finding(Finding("borderline"))
        return self

    @property
    def lacks_name(self) -> bool:
        name = name_slot(self.example.table)
        return bool(name and not find_value(name["value"], self.check.text))

    def without_faulty_sentences(self) -> str:
        """Give the text without each sentence that has a finding, and note those in `repairs`."""
        text, dropped = without_faults(self.example.table, self.check)
        self.repairs += [f'dropped "{sentence}"' for sentence in dropped]
        return text

    def missing_parts(self) -> list[Table]:
        table = self.example.table
        lost = {(each.column, each.value) for each in self.check.findings if each.kind == "missing"}
        wanted = [slot for slot in table if {(slot["slot"], slot["value"]), (None, slot.get("subject"))} & lost]
        # In a text that was told in parts, the same part would only get the same sentence again.
        return parts_of(table, FACTS_PER_PART if self.spare else 1, wanted) if wanted else []
