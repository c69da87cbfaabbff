"""The judge's signals, from which `Quality` is learned. Higher is better for each."""

import math
from statistics import fmean

from irltt.faithfulness.checks import Check
from irltt.faithfulness.judging.asking import Answers
from irltt.faithfulness.judging.prose import Prose

SIGNALS = {  # with what a low one means
    "entailment": "the row only just bears out one of its sentences",
    "coverage": "it does not state every fact clearly",
    "plainness": "it has many words that are not in the row",
    "wording": "it has unlikely words",
    "grammar": "its sentences are clumsy",
}
OF_A_VOICE = ("plainness", "wording", "grammar", "fluency")  # these differ from one writer to another
_CERTAIN = 5.0  # log-odds
_SURPRISING = -5.0  # a token's log-probability


def signals_of(check: Check, answers: Answers, prose: Prose) -> dict[str, float]:
    """They include "fluency", for its scale. That is low for any terse text, so `Quality` does not weigh it."""
    sentences = answers.reading.sentences
    odds = [
        answer.log_odds
        for at, answer in enumerate(answers.sentences)
        if sentences[at].is_a_claim and at not in answers.pitch
    ]
    return {
        "entailment": max(-_CERTAIN, min([_CERTAIN, *odds])),
        "coverage": check.coverage or 0.0,
        "plainness": -math.log1p(sum(each.new_words for each in sentences)),
        "wording": sum(min(0.0, each - _SURPRISING) for each in prose.choices) / math.sqrt(len(prose.tokens) or 1),
        "grammar": fmean(prose.joints or [-1.0]),
        "fluency": prose.mean,
    }
