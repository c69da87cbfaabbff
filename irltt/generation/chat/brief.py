"""Word what a chat model is told: its task, some examples, a table's facts, and what was wrong with its last text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from more_itertools import map_reduce

from irltt.faithfulness.checks import Check, Finding
from irltt.faithfulness.judging.facts import name_slot
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.typed import spoken
from irltt.policies.prompts.examples import Shown
from irltt.tables.columns import Columns
from irltt.tables.example import Slot, Table
from irltt.tables.prompts import Conversation

_TASK = (
    "You write descriptions for a catalogue. State every fact that you are given, in fluent sentences. "
    "Add no feature, benefit or fact of your own. Answer with the description alone."
)
_TONE = (
    "These sentences about other items show the shop's tone. Open with a short sentence of your own in that tone, "
    "which claims nothing and copies none of them."
)
_FEWEST_EXAMPLES = 3  # with fewer, a small model writes an advertisement


def _table(*cells: tuple[str, str]) -> Table:
    return [Slot(slot=name, value=value, row=row) for row, (name, value) in enumerate(cells, 1)]


# These fill in where the user has too few descriptions that keep to their rows. The first is always shown, because
# the user's own may all have few facts, and a model would then stop short of a long table's end.
_PLAIN_EXAMPLES: list[Shown] = [
    (
        _table(
            *[("name", "Orla Desk Lamp"), ("category", "Lamps"), ("style", "Adjustable"), ("style", "Dimmable")],
            *[("material", "Brass"), ("material", "Linen"), ("room", "Office"), ("room", "Bedroom")],
            *[("colors", "Black"), ("colors", "Green"), ("colors", "White"), ("price", "$89")],
        ),
        "Made of brass and linen, the Orla Desk Lamp is an adjustable, dimmable lamp for the office or the bedroom. "
        "It comes in black, green or white and costs $89.",
    ),
    (
        _table(
            *[("name", "Hotel Miramar"), ("type", "guest house"), ("area", "old town"), ("opened", "1962")],
            *[("rating", "4 out of 5"), ("has parking", "no"), ("near", "Santa Clara Market")],
        ),
        "Hotel Miramar is a guest house in the old town, near Santa Clara Market. It opened in 1962 and is rated "
        "4 out of 5. It has no parking.",
    ),
    (
        _table(
            *[("name", "Fjord Ridge Pack"), ("category", "Bags & Luggage"), ("style", "Waterproof"), ("style", "Bag")],
            *[("style", "Daypack"), ("material", "TerraWeave®"), ("material", "Canvas"), ("colors", "Red")],
        ),
        "The Fjord Ridge Pack is a waterproof daypack made from TerraWeave® and canvas. It is available in red.",
    ),
]


def sample_table() -> Table:
    return _table(("name", "Tom Reed"), ("date of birth", "3 May 1961"), ("club", "Leeds"), ("occupation", "coach"))


@dataclass
class Brief:
    """The part of a prompt that is the same for every table, so a model or a server reads it only once.

    Attributes:
        instruction: The user's own, which is added to the task.
        examples: Descriptions in the user's voice, each with the facts that it states.
        tone: Sentences of the user's that state no fact, for a voice that no whole example shows.
    """

    instruction: str = ""
    examples: Sequence[Shown] = ()
    tone: Sequence[str] = ()

    def within(self, columns: Columns) -> "Brief":
        """Leave out the examples that have a column which may no longer be told."""
        shown = [
            (table, text)
            for table, text in self.examples
            if not any(columns.role_of(slot["slot"]) in ("reward_columns", "ignore_columns") for slot in table)
        ]
        return replace(self, examples=shown)

    def known_words(self) -> str:
        """Give the words of the examples that are no value, which any text may use."""
        kept = []
        for table, text in (*_PLAIN_EXAMPLES, *self.examples):
            spans = [span for each in mentions(table, text) for span in each.spans]
            words = re.finditer(r"\w+", text)
            kept += [word[0] for word in words if not any(start <= word.start() < end for start, end in spans)]
        return " ".join(kept).lower()

    def conversation(self, table: Table, faulty: Check | None = None) -> Conversation:
        """Ask for a description, or for a better one than the `faulty` text.

        That text is not shown. A small model would write it again, or go back to an example.
        """
        shown = [*_PLAIN_EXAMPLES[: max(1, _FEWEST_EXAMPLES - len(self.examples))], *self.examples]
        turns = [part for own, text in shown for part in (facts_in_lines(own), text)]
        known = f"{self.known_words()} {facts_in_lines(table).lower()}" if faulty else ""
        if faulty:  # what it left out now comes first
            missing = {each.column for each in faulty.findings if each.kind == "missing"}
            table = sorted(table, key=lambda slot: slot["slot"] not in missing) if _is_flat(table) else table
        turns.append(f"{_correction(faulty, known)}\n\n{facts_in_lines(table)}" if faulty else facts_in_lines(table))
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
        tone = "".join(f"\n- {sentence}" for sentence in self.tone)
        task = "\n\n".join(filter(None, [f"{_TASK} {self.instruction}".strip(), tone and _TONE + tone]))
        return [{"role": "system", "content": task}, *messages]


def _is_flat(table: Table) -> bool:
    """Tell whether no slot qualifies another, so that their order means nothing."""
    return len({slot["row"] for slot in table}) == len(table)


def facts_in_lines(table: Table) -> str:
    """Give a line for each column, with the name first.

    Example:
        >>> print(facts_in_lines(_table(("wood", "oak"), ("wood", "elm"), ("name", "Alva"), ("weight_g", "660"))))
        name: Alva
        wood: oak, elm
        weight: 660 g
    """
    name, heads = name_slot(table), {slot["row"]: slot for slot in reversed(table)}

    def label(slot: Slot) -> str:
        head = heads[slot["row"]]
        owner = slot.get("subject") or ("" if head is slot or head is name else head["value"])
        return f"{owner}, {spoken(slot)[0]}" if owner else spoken(slot)[0]

    slots = sorted((slot for slot in table if slot["value"]), key=lambda slot: slot is not name)
    lines = map_reduce(slots, label, lambda slot: " ".join(spoken(slot)[1].split()))
    return "\n".join(f"{column}: {', '.join(dict.fromkeys(values))}" for column, values in lines.items())


def _correction(check: Check, known: str) -> str:
    faults = dict.fromkeys(_fault(each, known) for each in check.findings if each.kind != "pitch")
    return " ".join(["Your last description was not right.", *faults, "State all these facts, and nothing else."])


def _fault(finding: Finding, known: str) -> str:
    """Of a doubtful sentence it names the words that neither the table nor the examples have, if there are any."""
    strange = [word for word in re.findall(r"\w{5,}", finding.words or "") if word[:4].lower() not in known]
    fact = f"{finding.column}: {finding.value}" if finding.column else finding.value
    match finding.kind:
        case "missing":
            return f'You left out "{fact}".'
        case "misplaced":
            return f'You misstated "{fact}".'
        case "unsupported" if finding.column:
            return f'"{finding.words}" is wrong, since the facts say "{fact}".'
        case "contradicted":
            return f'The facts contradict "{finding.words}"'
        case "doubtful" if strange:
            return f"You added claims about {', '.join(dict.fromkeys(strange))}. Leave these out."
        case "unsupported" | "doubtful":
            return f'The facts do not bear out "{finding.words}"'
        case "loops" | "stutter":
            return "You repeated yourself, so say each fact once."
        case "cut_off" | "truncated":
            return "It is unfinished, so be brief."
    return "It does not read well, so use plainer sentences."
