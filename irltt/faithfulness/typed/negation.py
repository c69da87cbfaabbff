"""Tell whether the words before a phrase negate it. Where their scope is unclear, say so rather than guess."""

import re
from typing import NamedTuple

_REACH = 100  # characters before the phrase
_CLAUSE_START = re.compile(
    r"(?is).*(?:[.!?;:](?!\d)|[()\n—–]|\s-\s|\b(?:but|yet|however|although|though|while|whilst|whereas|because|since"
    r"|which|who|where)\b)"
)
# The last few are those of other languages, so that their "not waterproof" is not taken for a yes.
_LAST_NEGATOR = re.compile(
    r"""(?isx) .* \b (
          (?: not | \w+n['’]t | (?:is|are|was|does|do|has|ca)nt | cannot | never )
            (?!\s(?:only|just|merely|to\smention))
        | no (?!\s(?:doubt|wonder|matter)) | non | none | neither | nor | without | lack(?:s|ing)? | hardly | zero
        | free\s(?:of|from) (?!\scharge) | (?<![.,])0 (?![.,]\d)
        | nicht | kein\w{0,2} | ohne | pas | sans | sin | senza | niet | geen | zonder | não | sem
    ) \b"""
)
# Words that a negation passes through, as in "does not come with a" and "is not considered to be very".
_TRANSPARENT = re.compile(
    r"""(?ix) [\s"“'-]* (?: (?:
          an? | the | any | its | own | very | too | so | that | quite | all | at | even | yet | longer | much | \w+ly
        | be | been | being | to | as | for | of | with | ha(?:ve|s) | got | comes? | includes? | offers? | features?
        | contains? | provides? | considered | known | classed | rated | listed | certified | suitable | meant | sold
    ) [\s-]+ )* ["“']?"""
)
_NEW_PREDICATE = re.compile(r"(?i)\b(?:is|are|was|were|has|it|they|and\s(?:an?|with|\w+s))\b|['’]s\b")
_OR_BEFORE = re.compile(r"(?i)(?:\bn?or\s|/)(?:an?\s|any\s)?$")
_OR_AFTER = re.compile(r"(?i)(?:,(?:\s[\w-]+){1,3}){0,4},?\sn?or\b")
_SUPPOSES = re.compile(
    r"(?i)\b(?:if|unless|whether|unlike|than|instead|almost|nearly|less|far from|looks?|looking|seems?|feels?|want"
    r"|prefer|other|optional|avoid|nothing|few|except)\b"
)
_QUESTION = re.compile(r"[^.!?\n]{0,100}\?")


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
    if _SUPPOSES.search(clause.rpartition(",")[2]) or _QUESTION.match(text, end):
        return Scope(None, start)
    if not (negator := _LAST_NEGATOR.match(clause)):
        return Scope(False, start)
    negated = _reaches(negator[1].lower(), clause[negator.end() :], text[end : end + _REACH])
    return Scope(negated, start - (len(clause) - negator.start(1) if negated else 0))


def _reaches(negator: str, between: str, after: str) -> bool | None:
    if negator == "non" or between.startswith("-"):  # "non-stick" and "no-frills" negate one word
        return not between.strip(" -")
    if _TRANSPARENT.fullmatch(between):
        return True
    if _NEW_PREDICATE.search(between):
        return False
    is_list = all(len(item.split()) <= 5 for item in between.split(",")) and " and " not in between
    if is_list and (_OR_BEFORE.search(between) or (between.endswith(", ") and _OR_AFTER.match(after))):
        return True
    return False if "," in between else None
