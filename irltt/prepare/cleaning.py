"""Take out of the user's descriptions what their rows do not bear out, since a model would learn to invent it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from irltt.faithfulness.checks import SENTENCES, Case, Check, Finding, check_cases
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.pitch import fact_topics, strange_fact_words
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.pruning import without_faults
from irltt.tables.example import Example, Table
from irltt.tables.linearize import linearize

_CLAIMS = ("unsupported", *SENTENCES)
_MOST_TOPICS = 6
# Of descriptions that restate their columns, the first share add no claim. Of their long words the second share are
# values, words of a column's name, or in phrases that recur. Those phrases are the third share of all their phrases.
_MOSTLY_CLEAN, _MOSTLY_KNOWN, _MOSTLY_RECURRING = 0.85, 0.9, 0.6
_FEWEST_TO_RECUR = 5  # descriptions


@dataclass
class Cleaning:
    """The examples without their unsupported sentences, and an account of those.

    Attributes:
        examples: In their order. One whose description is all gone has no reference.
        dropped: The sentences, by the column that would be needed to bear them out.
    """

    examples: list[Example] = field(default_factory=list)
    dropped: dict[str, list[str]] = field(default_factory=dict)
    descriptions: int = 0
    changed: int = 0
    words: int = 0

    def in_words(self) -> str:
        if not self.changed:
            return f"Their rows bear out all {self.descriptions} descriptions that were read."
        lost = sum(len(sentence.split()) for own in self.dropped.values() for sentence in own)
        topics = sorted(self.dropped.items(), key=lambda pair: -len(pair[1]))[:_MOST_TOPICS]
        return (
            f"{self.changed} of {self.descriptions} descriptions say more than their rows do. The model learns from "
            f"them without those sentences, which are {lost / self.words:.0%} of all the words; your file stays as it "
            "is. For new texts to say such things, the rows would need columns for:"
        ) + "".join(f'\n  {topic} ({len(own)}), as in "{_typical(own)}"' for topic, own in topics)


def clean(examples: Sequence[Example], judge: Judge | None = None, is_wary: bool = False) -> Cleaning:
    """Drop each sentence with a claim that its row lacks. Harmless pitch stays.

    Without a `judge` only names, numbers and dates are seen and, if it `is_wary`, words such as "waterproof".
    """
    cases = [Case(each.table, text) for each in examples for text in each.references]
    checks, cleaning = iter(judge.meanings(cases) if judge else check_cases(cases)), Cleaning()
    for example in examples:
        kept = []
        for check in (next(checks) for _ in example.references):
            claims = [each for each in check.faults if each.kind in _CLAIMS]
            claims += _strange_words(example.table, check.text) if is_wary and not judge else []
            text, dropped = without_faults(example.table, Check(check.text, tuple(claims)))
            for sentence in dropped:
                cleaning.dropped.setdefault(_topic(example.table, sentence, claims), []).append(sentence)
            cleaning.descriptions, cleaning.changed = cleaning.descriptions + 1, cleaning.changed + bool(dropped)
            cleaning.words += len(check.text.split())
            kept += [text] if text else []
        cleaning.examples.append(replace(example, references=kept))
    return cleaning


def restate_their_columns(examples: Sequence[Example]) -> bool:
    """Tell whether descriptions are their rows' values in recurring phrases, which a small model can learn to write."""
    described = [each for each in examples if each.references]
    style, words = HouseStyle.learn(described), Counter[bool]()
    for each in described:
        table, text = each.table, each.references[0]
        spans = [*style.spans(table, text), *(span for mention in mentions(table, text) for span in mention.spans)]
        for word in re.finditer(r"\w{5,}", text):
            words[_is_in(table, word[0]) or any(start <= word.start() < end for start, end in spans)] += 1
    cases = [Case(each.table, each.references[0]) for each in described]
    return (
        bool(cases)
        and fmean(not check.unsupported for check in check_cases(cases)) >= _MOSTLY_CLEAN
        and words[True] >= _MOSTLY_KNOWN * words.total()
        and (len(cases) < _FEWEST_TO_RECUR or fmean(style.share(*case[:2]) for case in cases) >= _MOSTLY_RECURRING)
    )


def _is_in(table: Table, word: str) -> bool:
    return word[:4].lower() in linearize(table).lower()


def _strange_words(table: Table, text: str) -> list[Finding]:
    words = strange_fact_words(text, linearize(table))
    return [Finding("doubtful", None, None, word[0], *word.span()) for word in words]


def _topic(table: Table, sentence: str, claims: Sequence[Finding]) -> str:
    if column := next((each.column for each in claims if each.column and (each.words or "") in sentence), None):
        return f"another value of {column}"
    found = Counter(
        topic
        for topic, pattern in fact_topics().items()
        for word in pattern.findall(sentence)
        if not _is_in(table, word)
    )
    if found:
        return found.most_common(1)[0][0]
    has_a_number = any(not _is_in(table, number) for number in re.findall(r"\d+", sentence))
    return "measures and other figures" if has_a_number else "other features and uses"


def _typical(sentences: list[str]) -> str:
    counts = Counter(sentences)
    return max(counts, key=lambda sentence: (counts[sentence], -abs(len(sentence) - 40)))
