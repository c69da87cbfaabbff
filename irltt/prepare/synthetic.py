"""Make the quickstart's synthetic corpus, in which templates describe made-up towns.

Facts come in any order and in several wordings.
"""

import random
import re

from irltt.tables.example import Example, Table
from irltt.tables.records import to_example

_SYLLABLES = ["al", "bar", "cor", "dun", "el", "fen", "gar", "hol", "is", "kel", "lor", "mar", "nor", "os", "ven"]
_CHOICES = {
    "industry": ["fishing", "mining", "weaving", "printing", "shipbuilding", "glassmaking", "brewing", "forestry"],
    "climate": ["mild", "dry", "alpine", "humid", "windy", "subarctic"],
    "market day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
}
_NAMED = {
    "region": "{} Province",
    "river": "River {}",
    "landmark": "{} Tower",
    "twin town": "{}",
    "festival": "{} Fair",
    "school": "{} College",
    "team": "{} Rovers",
}
_NUMBERS = {"population": (2100, 90000), "founded": (1100, 1950), "elevation": (5, 999)}
_OPENINGS = ["{name} is a town in {region}.", "{name} lies in {region}.", "The town of {name} belongs to {region}."]
_SENTENCES = {
    "population": ["It has {} inhabitants.", "Its population is {}.", "Some {} people live there."],
    "founded": ["It was founded in {}.", "The town dates from {}.", "Settlers first came in {}."],
    "elevation": ["It stands {} metres above the sea.", "Its elevation is {} metres."],
    "river": ["The {} runs through it.", "It stands on the {}.", "A bridge crosses the {}."],
    "landmark": ["Its best known sight is {}.", "Visitors come to see {}.", "{} overlooks the square."],
    "twin town": ["It is twinned with {}.", "Its twin town is {}."],
    "festival": ["Each year it holds the {}.", "The {} draws crowds in summer."],
    "school": ["It is home to {}.", "Students attend {}."],
    "team": ["The local team is {}.", "{} play their matches there."],
    "industry": ["The town lives by {}.", "Its main industry is {}.", "Most jobs are in {}."],
    "climate": ["The climate is {}.", "It has {} weather."],
    "market day": ["A market is held every {}.", "{} is market day."],
}


def synthetic_towns(size: int, seed: int = 0) -> list[Example]:
    """Make `size` towns, each with one reference."""
    rng = random.Random(seed)
    return [to_example(_town(rng), f"town-{index}") for index in range(size)]


def is_wholly_right(table: Table, text: str) -> bool:
    """Tell whether a text is one that the templates could have written: each fact once, in its role, and no more."""
    cells = {slot["slot"]: slot["value"] for slot in table}
    wanted = [[opening.format_map(cells) for opening in _OPENINGS]]
    wanted += [[each.format(cells[slot]) for each in _SENTENCES[slot]] for slot in cells.keys() & _SENTENCES]
    sentences = re.split(r"(?<=\.) ", text)
    return len(sentences) == len(wanted) and all(set(own) & set(sentences) for own in wanted)


def _town(rng: random.Random) -> dict[str, str]:
    facts = rng.sample(list(_SENTENCES), rng.randint(4, 9))
    cells = {"name": _word(rng)} | {slot: _value(slot, rng) for slot in ["region", *facts]}
    # The text follows a customary order only loosely.
    order = sorted(facts, key=lambda slot: list(_SENTENCES).index(slot) + rng.gauss(0, 2))
    sentences = [rng.choice(_SENTENCES[slot]).format(cells[slot]) for slot in order]
    return cells | {"text": " ".join([rng.choice(_OPENINGS).format_map(cells), *sentences])}


def _word(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=3)).capitalize()


def _value(slot: str, rng: random.Random) -> str:
    if slot in _CHOICES:
        return rng.choice(_CHOICES[slot])
    if slot in _NUMBERS:
        return str(rng.randint(*_NUMBERS[slot]))
    return _NAMED[slot].format(_word(rng))
