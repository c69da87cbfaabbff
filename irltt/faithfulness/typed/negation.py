"""Tell whether the words before a phrase negate it. Where their scope is unclear, say so rather than guess."""

import re
from typing import NamedTuple

_REACH = 100  # characters before the phrase
_CLAUSE_START = re.compile(
    r"(?is).*(?:[.!?;:](?!\d)|[()\n—–]|\s-\s|\b(?:(?<!anything\s)but|yet|although|though|while|whilst|whereas|because|since"
    r"|which|who|where)\b)"
)
# The last few are those of other languages, so that their "not waterproof" is not taken for a yes.
_LAST_NEGATOR = re.compile(
    r"""(?isx) .* \b (
          (?: not | \w+n['’]t | (?:is|are|was|does|do|has|ca)nt | cannot | never )
            (?!\s(?:only|just|merely|to\smention))
        | no (?!\s(?:doubt|wonder|matter)) | non | none | neither | nor | without | lack(?:s|ing)? | hardly | zero
        | unsuitable
        | free\s(?:of|from) (?!\scharge) | (?<![.,])0 (?![.,]\d)
        | nicht | kein\w{0,2} | ohne | pas | sans | sin | senza | niet | geen | zonder | não | sem
    ) \b"""
)
# Words that a negation passes through, as in "does not come with a" and "is not considered to be very".
_TRANSPARENT = re.compile(
    r"""(?ix) [\s"“'-]* (?: (?:
          an? | the | any | its | own | very | too | so | that | quite | all | at | even | yet | longer | much | \w+ly
        | be | been | being | to | as | for | of | with | ha(?:ve|s) | got | comes? | includes? | offers? | features?
        | accepts? | takes? | serves? | contains? | provides?
        | considered | known | classed | rated | listed | certified | suitable | meant | sold
        | however | (?:is|does)\sit
    ) [\s-]+ )* ["“']?"""
)
_NEW_PREDICATE = re.compile(r"(?i)\b(?:is|are|was|were|has|and\s(?:an?|with|it|they|\w+s))\b|['’]s\b|,\sit\s")
# The negation of these reaches into the next clause, as in "we cannot promise that it is".
_REPORTS = re.compile(r"(?i)\b(?:think|mean|say|claim|promise|pretend|guarantee|sure|expect|(?:have|need) to be)\b")
_OR_BEFORE = re.compile(r"(?i)(?:\bn?or\s|/)(?:an?\s|any\s)?$")
_OR_AFTER = re.compile(r"(?i)(?:,(?:\s[\w-]+){1,3}){0,4},?\sn?or\b")
_SUPPOSES = re.compile(
    r"(?i)\b(?:if|unless|whether|unlike|than|instead|almost|nearly|less|far from|looks?|looking|seems?|feels?|want"
    r"|prefer|other|optional|avoid|nothing|few|except|short of|will be|would be|back in|soon"
    r"|anything but|some(?:thing|where)|can be|may be|once|when|easily|without (?:the|its)"
    r"|(?:serve|pair|team|enjoy|use|wear|go|work|great|good|perfect|lovely|delicious)(?:s|es|e?d)?(?:\s\w+){0,2}\swith)\b"
)
_LAST_PREDICATE = re.compile(r"(?is).*(?:,|\band\s(?=(?:it\s)?(?:is|are|has)\b))")
# A question, or a phrase that is taken back, as in "the lid is ovenproof, but the pot is not".
_LEFT_OPEN = re.compile(r"(?i)[^.!?\n]{0,100}(?:\?|(?:\snot|n['’]t)(?:[.,;!]|$))|\s(?:soon|again)\b")
_WARNS = re.compile(r"(?i)\b(?:avoid|out of|away from|instead|than|skip\w*|un\w+ble|unsafe|toxic|harm\w*|bad)\b")
_DENIED_LATER = re.compile(r"(?i)(?:\s\w+){0,2}(?:\s(?:not|never|cannot|separately)|n['’]t)\b|\W{1,3}no\b(?!\s\w)")


class Scope(NamedTuple):
    """What the words before a phrase make of it. `start` is that of the negating word, or else of the phrase."""

    negated: bool | None  # `None` if it may be read either way
    start: int


def clause_before(text: str, start: int) -> str:
    reach = max(0, start - _REACH)
    found = _CLAUSE_START.match(text, reach, start)
    return text[found.end() if found else reach : start]


def scope_of(text: str, start: int, end: int) -> Scope:
    """Tell whether `text[start:end]` is negated by a word before it in its clause.

    Example:
        >>> clauses = ["It isn't cheap or", "It isn't cheap but", "It isn't cheap and", "It is not only"]
        >>> [scope_of(f"{clause} vegan.", len(clause) + 1, len(clause) + 6).negated for clause in clauses]
        [True, False, None, False]
    """
    clause = clause_before(text, start)
    predicate = _LAST_PREDICATE.match(clause)
    if _SUPPOSES.search(clause, predicate.end() if predicate else 0) or _LEFT_OPEN.match(text, end):
        return Scope(None, start)
    if not (negator := _LAST_NEGATOR.match(clause)):
        return Scope(False, start)
    word, earlier = negator[1].lower(), _LAST_NEGATOR.match(clause, 0, negator.start(1))
    if earlier and word == "without":  # "never be without"
        return Scope(None, start)
    negated = _reaches(word, clause[negator.end() :], text[end : end + _REACH])
    return Scope(negated, start - (len(clause) - negator.start(1) if negated else 0))


def is_near_a_denial(text: str, start: int, end: int) -> bool:
    """Tell whether anything in or around `text[start:end]` speaks against it, however far that reaches."""
    before = clause_before(text, start)
    predicate = _LAST_PREDICATE.match(before)
    words = before[predicate.end() if predicate else 0 :] + text[start:end]
    return bool(_LAST_NEGATOR.match(words) or _WARNS.search(words) or _DENIED_LATER.match(text, end))


def _reaches(negator: str, between: str, after: str) -> bool | None:
    if negator == "non" or between.startswith("-"):  # "non-stick" and "no-frills" negate one word
        return not between.strip(" -")
    if _REPORTS.search(between):
        return None
    if _TRANSPARENT.fullmatch(between):
        return True
    if _NEW_PREDICATE.search(between):
        return False
    is_list = all(len(item.split()) <= 5 for item in between.split(",")) and " and " not in between
    goes_on = between.endswith(", ") and _OR_AFTER.match(after)
    return True if is_list and (_OR_BEFORE.search(between) or goes_on) else None
