"""The rewards that compare words and need no model. Each gives a text a score from 0 to 1, and an empty text 0.

A reward's call takes parallel lists, with one entry for each text: `completions` holds the texts, `tables` the table
that each describes, and `references` a list of human descriptions for each. `RewardSet` gives a reward that sets
`needs_references` only the texts that have some.
"""

from irltt.faithfulness import claims, matching, padding
from irltt.faithfulness.judging.style import HouseStyle
from irltt.metrics import overlap
from irltt.metrics.parent import parent
from irltt.tables.example import Table

References = list[list[str]]


class Recall:
    """Rewards a text for mentioning its table's values (Ghosh et al. 2021, section 2.2).

        reward = values that the text mentions / values that it must mention

    Args:
        strict: Count a value only if it is spelt exactly as in the table, as the paper does. By default case, accents,
            punctuation and the format of dates and numbers do not matter, and aliases count.

    Example:
        >>> table = [{"slot": "name", "value": "Ada"}, {"slot": "born", "value": "1815-12-10"}]
        >>> Recall()(["Ada was born on 10 December 1815."], [table])
        [1.0]
        >>> Recall(strict=True)(["Ada was born on 10 December 1815."], [table])
        [0.5]
    """

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return list(map(matching.strict_recall if self.strict else matching.recall, tables, completions))


class Precision:
    """Rewards a text for making no claim beyond its table. A claim is a name, a number or a date.

        reward = distinct claims that the table supports / distinct claims

    A text that has words but no claim gets 1. This reward takes no arguments.

    Example:
        >>> Precision()(["Ada was born in Oslo."], [[{"slot": "name", "value": "Ada"}]])
        [0.5]
    """

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return list(map(claims.precision, tables, completions))


class Repetition:
    """Rewards a text for not repeating its phrases (Ghosh et al. 2021, section 2.2).

        reward = distinct trigrams / trigrams

    A text of one or two words gets 1. This reward takes no arguments.

    Example:
        >>> Repetition()(["Ada is a poet", "a poet and a poet and"])
        [1.0, 0.75]
    """

    def __call__(self, completions: list[str], **_: object) -> list[float]:
        return list(map(overlap.repetition, completions))


class Concision:
    """Rewards a text for stating each value only once, or once for each slot that holds it.

        reward = mentions of values that are not repeats / mentions of values

    A text that has words but mentions no value gets 1. This reward takes no arguments.

    Example:
        >>> Concision()(["Ada is a poet.", "Ada is Ada."], [[{"slot": "name", "value": "Ada"}]] * 2)
        [1.0, 0.5]
    """

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return list(map(padding.concision, tables, completions))


class Voice:
    """Rewards a text for being made of the user's own phrases, and so counts against garbled wording.

        reward = runs of three words that are house style / runs of three words

    The house style is learned from the training descriptions, and is saved with the model. A value counts as the name
    of its column. This reward takes no arguments, and needs no reference for the table that it scores.

    Example:
        >>> from irltt.sheets.sheet import read_examples
        >>> rows = [{"name": name, "text": f"We love {name} a lot."} for name in ("Alva", "Brio", "Cora")]
        >>> voice = Voice()
        >>> voice.house_style = HouseStyle.learn(read_examples(rows))
        >>> voice(["We love Dag a lot.", "We love Dag of lot."], [[{"slot": "name", "value": "Dag"}]] * 2)
        [1.0, 0.4]
    """

    house_style = HouseStyle()

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return list(map(self.house_style.share, tables, completions))


class Bleu:
    """Rewards wording like that of the references, by unsmoothed sentence BLEU-4 (Papineni et al. 2002).

        reward = (p1 · p2 · p3 · p4)^(1/4) · min(1, exp(1 - reference length / text length))

    Here pn is the share of the text's n-grams that a reference has too, and the reference length is the one closest to
    the text's. Words are split on white space, and case is kept. This reward takes no arguments.

    Example:
        >>> Bleu()(["Ada is a poet", "Ada writes poems"], [["Ada is a poet"]] * 2)
        [1.0, 0.0]
    """

    needs_references = True

    def __call__(self, completions: list[str], references: References, **_: object) -> list[float]:
        return list(map(overlap.sentence_bleu, completions, references))


class Parent:
    """Rewards n-grams that the reference or the table bears out, by PARENT's F score (Dhingra et al. 2019).

        reward = 2 · precision · recall / (precision + recall)
        recall = sqrt(recall of the reference · recall of the table)

    Unlike BLEU, it credits a true value that the reference leaves out. Of several references, the one that gives the
    highest score counts. This reward takes no arguments.

    Example:
        >>> table = [{"slot": "name", "value": "Ada"}, {"slot": "job", "value": "poet"}]
        >>> scores = Parent()(["Ada is a poet.", "Ada is a poet from Oslo."], [table] * 2, [["Ada is a poet."]] * 2)
        >>> [round(score, 2) for score in scores]
        [1.0, 0.68]
    """

    needs_references = True

    def __call__(self, completions: list[str], tables: list[Table], references: References, **_: object) -> list[float]:
        return list(map(parent, tables, completions, references))


class Placement:
    """Rewards a text for leading up to each value with the words that a reference uses, such as "born in".

        reward = mean over the text's mentions of (the two words before it that a reference has before that value / 2)

    A value that no reference mentions is left out, and a text with no other gets 0. This reward takes no arguments.

    Example:
        >>> table = [{"slot": "place of birth", "value": "London"}]
        >>> Placement()(["She was born in London.", "She died in London."], [table] * 2, [["Born in London."]] * 2)
        [1.0, 0.5]
    """

    needs_references = True

    def __call__(self, completions: list[str], tables: list[Table], references: References, **_: object) -> list[float]:
        return list(map(padding.placement, tables, completions, references))
