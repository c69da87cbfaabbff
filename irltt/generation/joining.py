"""Join sentences about one subject into prose, with pronouns. Like the judge, this knows only English."""

import re
from collections.abc import Iterable
from functools import reduce

from more_itertools import unique_everseen

from irltt.faithfulness.judging.facts import name_slot, subject_of
from irltt.faithfulness.matching import find_value
from irltt.faithfulness.sentences import sentences_of
from irltt.tables.example import Slot, Table, is_context
from irltt.tables.linearize import slot_words

_GENDER = re.compile(r"sex|gender|sex or gender")
_OF_A_PERSON = re.compile(
    r"occupation|profession|nationality|born|died|(?:country of )?citizenship|(?:given|family) name"
    r"|(?:date|place) of (?:birth|death)|(?:birth|death) ?(?:date|place)"
)
_PERSON = ("human", "person")
_PRONOUNS = {"male": ("He", "His"), "female": ("She", "Her")}
_WITH_AN_ARTICLE = re.compile(
    r"(?!The )(?:\w+ )?(?:Kingdom|Duchy|Principality|County|State|Province|University|Museum|Church|Bank) of "
    r"|(?!The ).*\b(?:Republic|Empire|\w+ate(?= of ))\b"
)
VERB = r"(?:is|was|are|were|has|had|have|won|wrote|held|took|can|also|[a-z]+(?:ed|s)) (?!by )"
_SIMPLE = re.compile(r"(It|He|She|Its|His|Her) ((?:(?!,| and | which | who ).){,60})\.")  # a sentence of one clause


def opening_of(table: Table) -> str:
    """Return the words with which a sentence about the table's subject begins, or none if it has no name."""
    name = name_slot(table)
    subject = table[0].get("subject") or (name["value"] if name and not is_context(name) else "")
    return f"The {subject}" if _WITH_AN_ARTICLE.match(subject) else subject


def said_by_a_pronoun(table: Table) -> list[Slot]:
    """Return the slot with a person's gender, which "he" or "she" makes needless."""
    has_a_gender = _pronouns(table) in _PRONOUNS.values()
    return [slot for slot in table if has_a_gender and _GENDER.fullmatch(slot_words(slot["slot"]))]


def goes_without_saying(slot: Slot) -> bool:
    return slot["value"].lower() in _PERSON


def joined(table: Table, texts: Iterable[str]) -> str:
    """Join texts about one subject. Once it has been named, a pronoun stands for it, and short sentences pair up.

    Example:
        >>> table = [{"slot": "name", "value": "Alva", "row": 1}]
        >>> joined(table, ["Alva is a lamp", "Alva is oak.", "Alva was made in Oslo.", "The price of Alva is £9."])
        'Alva is a lamp. It is oak and was made in Oslo. Its price is £9.'
    """
    own = (text[slice(*span)] for text in texts for span in sentences_of(table, text))
    sentences = [each + "." * each[-1].isalnum() for each in unique_everseen(own)]
    if not name_slot(table) or not (pronouns := _pronouns(table)):
        return " ".join(sentences)
    first = next((at for at, each in enumerate(sentences, 1) if find_value(subject_of(table), each)), len(sentences))
    later = {each: _with_pronoun(each, table, *pronouns) for each in sentences[first:]}
    # The sentences that had no name to replace may be in the user's own voice, and stay as they are.
    pairs = reduce(_paired, [(new, new != old) for old, new in later.items()], list[tuple[str, bool]]())
    return " ".join([*sentences[:first], *(sentence for sentence, _ in pairs)])


def _pronouns(table: Table) -> tuple[str, str] | None:
    """A person keeps their name unless the table gives their gender."""
    cells = [(slot_words(slot["slot"]), slot["value"].lower()) for slot in table]
    is_person = any(_OF_A_PERSON.fullmatch(name) or value in _PERSON for name, value in cells)
    genders = (_PRONOUNS.get(value) for name, value in cells if _GENDER.fullmatch(name))
    return next(genders, None) if is_person else ("It", "Its")


def _with_pronoun(sentence: str, table: Table, plain: str, possessive: str) -> str:
    subject = subject_of(table)
    if any(
        slot["value"].startswith(subject) and slot["value"] in sentence for slot in table if slot["value"] != subject
    ):
        return sentence  # the name may begin another value here
    name = rf"(?:[Tt]he )?{re.escape(subject)}"
    for pattern, replacement in (
        (rf"{name}['’]s? ", f"{possessive} "),
        (rf"{name} (?={VERB})", f"{plain} "),
        (rf"The ([a-z' -]+) of {name} (?=(?:is|are|was|were) )", rf"{possessive} \1 "),
        (rf"(.+ (?:is|are|was|were)) the ([a-z -]+) (?:of|for) {name}(?=\.$)", rf"\1 {possessive.lower()} \2"),
    ):
        if found := re.match(pattern, sentence):
            return found.expand(replacement) + sentence[found.end() :]
    return sentence


def _paired(before: list[tuple[str, bool]], sentence: tuple[str, bool]) -> list[tuple[str, bool]]:
    """Add a sentence, which is marked if it may be joined to another."""
    first, second = (may and _SIMPLE.fullmatch(text) for text, may in (before[-1] if before else ("", False), sentence))
    if not first or not second:
        return [*before, sentence]
    shares_its_subject = first[1] == second[1] and first[1] in ("It", "He", "She")
    link = " and" if shares_its_subject else f", and {second[1].lower()}"
    return [*before[:-1], (f"{first[1]} {first[2]}{link} {second[2]}.", False)]
