"""Try a chat model on a few rows: to show the user drafts, and to learn what they prefer to the model's own texts."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from more_itertools import sliding_window

from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.chat.generator import CANDIDATES, ChatGenerator
from irltt.generation.chat.voice import best_examples, pitch_of, self_contained
from irltt.generation.repairs import Work
from irltt.generation.watching import SHOWN, show_drafts
from irltt.irl.reward import LearnedReward
from irltt.reports.terminal import duration
from irltt.tables.example import Example

logger = logging.getLogger(__name__)

_COMPARED, _FEWEST_COMPARED = 10, 4  # described rows
_TONE_SENTENCES, _TONE_TRIALS = 4, 8


def learn_voice(
    generator: ChatGenerator, cleaned: Sequence[Example], new: Sequence[Example], rows: int
) -> list[Example]:
    """Give the generator its examples, and return further `cleaned` descriptions with its own texts as `samples`.

    It also shows drafts for the first of the `new` rows, and the time that so many `rows` will take.
    """
    judge = generator.judge
    assert judge is not None
    judge.house_style = generator.house_style = HouseStyle.learn(cleaned)
    whole = self_contained(cleaned, judge)
    generator.brief.examples = best_examples(whole, generator.num_examples)
    preview(generator, new, rows)
    if len(generator.brief.examples) < generator.num_examples:
        _try_tone(generator, pitch_of(cleaned)[:_TONE_SENTENCES], new[:_TONE_TRIALS])
    shown = [text for _, text in generator.brief.examples]
    others = [each for each, _ in whole if each.references[0] not in shown][:_COMPARED]
    works = generator.writer(CANDIDATES, 0).as_done(others, len(others)) if len(others) >= _FEWEST_COMPARED else ()
    return [_with_samples(work) for work in sorted(works, key=lambda work: work.number) if work.check.text]


def preview(generator: ChatGenerator, examples: Sequence[Example], rows: int) -> None:
    """Show drafts for the first examples, and the time that so many `rows` will take."""
    if examples:
        writer = generator.writer(1, 0)
        start, works = time.monotonic(), list(writer.as_done(examples[:SHOWN]))
        show_drafts((work.example, work.check.to_dict()) for work in works)
        # A row takes about as long in the end, when it has more candidates and shares a larger batch.
        seconds = (time.monotonic() - start) / len(works) * (rows + _COMPARED)
        logger.info("The writer needs about %s for its %d rows.", duration(seconds), rows)


def _try_tone(generator: ChatGenerator, sentences: list[str], examples: Sequence[Example]) -> None:
    """A small model that is shown pitch makes up benefits, so the tone stays only if nearly all its texts pass."""
    if sentences and len(examples) == _TONE_TRIALS:
        writer = generator.writer(1, 0)
        writer.brief, writer.repairs = replace(generator.brief, tone=sentences), False
        checks = [work.check for work in writer.as_done(examples)]
        passed = sum(each.verdict == "ready" and not _copies(each.text, sentences) for each in checks)
        generator.brief.tone = sentences if passed >= len(examples) - 1 else ()
        outcome = (
            "so it keeps that tone" if generator.brief.tone else "so it writes plainly; a larger one may do better"
        )
        logger.info(
            "In the tone of your pitch, %d of the writer's %d trial texts passed, %s.", passed, len(checks), outcome
        )


def _copies(text: str, sentences: Sequence[str]) -> bool:
    return any(" ".join(words) in text for each in sentences for words in sliding_window(each.split(), 5))


def _with_samples(work: Work) -> Example:
    samples = [each.text for each in work.spare] * CANDIDATES  # two replies may have been the same
    return replace(work.example, id=str(work.number), extra={"samples": samples[:CANDIDATES]}, feedback=[])


def fitted_reward(compared: Sequence[Example], style: HouseStyle, judge: dict[str, Any]) -> LearnedReward:
    """Learn what the user's descriptions have that the writer's texts lack. `judge` has the options of the judge."""
    rewards = {"support": judge, "coverage": judge, "concision": None, "voice": None, "fluency": None}
    if compared:
        return LearnedReward(rewards, house_style=style).fit(compared)
    logger.info("Too few descriptions state their rows' facts to learn a reward from, so its parts count equally.")
    return LearnedReward(rewards, [1.0] * len(rewards), house_style=style)
