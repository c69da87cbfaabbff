"""Try a chat model on a few rows: to show the user drafts, and to learn what they prefer to the model's own texts."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.chat.generator import CANDIDATES, ChatGenerator
from irltt.generation.chat.voice import best_examples, self_contained
from irltt.generation.repairs import Work
from irltt.generation.watching import SHOWN, show_drafts
from irltt.irl.reward import LearnedReward
from irltt.reports.terminal import duration
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

REWARDS = ["recall", "precision", "concision", "voice", "fluency"]
_COMPARED = 8  # described rows
_MOST_WITH_PITCH = 2  # examples; with more, a small model makes up benefits


def learn_voice(
    generator: ChatGenerator, cleaned: Sequence[Example], new: Sequence[Example], rows: int
) -> LearnedReward:
    """Give the generator its examples, and return the reward that ranks the `cleaned` descriptions above its texts.

    It also shows drafts for the first of the `new` rows, and the time that so many `rows` will take.
    """
    judge = generator.judge
    assert judge is not None
    judge.house_style = generator.house_style = HouseStyle.learn(cleaned)
    whole = self_contained(cleaned, judge)
    generator.brief.examples = best_examples(whole, generator.num_examples)
    preview(generator, new, rows)
    shown = [text for _, text in generator.brief.examples]
    others = [each for each in whole if each.references[0] not in shown][:_COMPARED]
    pitched = [each for each in cleaned if each.references and each.id not in {own.id for own in whole}]
    pitched = pitched[: max(0, _COMPARED - len(whole))]
    works = sorted(generator.writer(CANDIDATES, 0).as_done([*others, *pitched]), key=lambda work: work.number)
    completed = _completed(generator, works[len(others) :])
    room = min(_MOST_WITH_PITCH, generator.num_examples - len(shown))
    generator.brief.examples = [*generator.brief.examples, *best_examples([work.example for work in completed], room)]
    return _fitted([*works[: len(others)], *completed], generator.house_style)


def preview(generator: ChatGenerator, examples: Sequence[Example], rows: int) -> None:
    """Show drafts for the first examples, and the time that so many `rows` will take."""
    if examples:
        writer = generator.writer(1, 0)
        start, works = time.monotonic(), list(writer.as_done(examples[:SHOWN]))
        show_drafts((work.example, work.check.to_dict()) for work in works)
        # A row takes about as long in the end, when it has more candidates and shares a larger batch.
        seconds = (time.monotonic() - start) / len(works) * (rows + _COMPARED)
        logger.info("The writer needs about %s for its %d rows.", duration(seconds), rows)


def _completed(generator: ChatGenerator, works: Sequence[Work]) -> list[Work]:
    """Where little but the user's pitch is left of a description, the model's checked text supplies the facts."""
    assert generator.judge is not None
    ready = [work for work in works if work.check.verdict == "ready"]
    cases = [Case(work.example.table, f"{work.example.references[0]} {work.check.text}") for work in ready]
    return [
        replace(work, example=replace(work.example, references=[check.text]))
        for work, check in zip(ready, generator.judge.check(cases), strict=True)
        if not check.faults
    ]


def _fitted(works: Sequence[Work], style: HouseStyle) -> LearnedReward:
    """Without a description to compare, the rewards count equally."""
    samples = ([each.text for each in work.spare if each.text] for work in works)
    compared = [
        replace(work.example, id=str(number), extra={"samples": (own * CANDIDATES)[:CANDIDATES]}, feedback=[])
        for number, (work, own) in enumerate(zip(works, samples, strict=True))
        if own
    ]
    if not compared:
        return LearnedReward(REWARDS, [1.0] * len(REWARDS), house_style=style)
    return LearnedReward(REWARDS, house_style=style).fit(compared)
