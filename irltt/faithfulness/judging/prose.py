"""Say what a language model's reading shows of a text's wording: how well it runs, and where it breaks."""

import re
from collections.abc import Iterator

from irltt.faithfulness.checks import Finding
from irltt.faithfulness.judging.fluency import Token, mean_log_prob
from irltt.faithfulness.judging.reading import Reading

# These were set on a few broken texts, and flag no good one in the development parts of benchmarks/judged_sets.py.
_UNFINISHED = -4.0  # the log-probability of a pause where a sentence ends
_DISAGREES = 4.0  # the log-odds by which "is" beats "are", say

# A voice shows in its nouns, its verbs and its openings. A surprise among these words is more often a fault.
_FUNCTION_WORD = re.compile(
    r" (?:a|an|the|and|or|but|of|in|on|at|to|for|by|with|from|as|is|are|was|were|be|been|has|have|had|it|its|he|she"
    r"|his|her|they|their|that|which|who|where|whose|also)|\s?[.,]"
)


class Prose:
    """A text's tokens, with the reading that knows its sentences and its values."""

    def __init__(self, reading: Reading, tokens: list[Token]) -> None:
        self.reading, self.tokens, self.text = reading, tokens, reading.text
        self._own = [each for each in tokens if each.end - 1 not in reading.in_values or each.start == each.end]

    @property
    def mean(self) -> float:
        return mean_log_prob(self.tokens)

    @property
    def joints(self) -> list[float]:
        """The log-probabilities of the little words and stops that hold the sentences together."""
        return [each.log_prob for each in self._own if _FUNCTION_WORD.fullmatch(self.text, each.start, each.end)]

    @property
    def choices(self) -> list[float]:
        """The log-probabilities of the tokens that are neither in a value nor at the opening of a sentence."""
        starts = {each.span[0] for each in self.reading.sentences}
        return [each.log_prob for each in self._own if starts.isdisjoint((each.start, each.start + 1))]

    def findings(self) -> Iterator[Finding]:
        for start, end in (sentence.span for sentence in self.reading.sentences):
            has_a_stop = self.text[end - 1] in ".!?"
            last = next((each for each in self._own if each.start >= end - has_a_stop), None)
            is_unfinished = last and last.pause < _UNFINISHED and end - 1 - has_a_stop not in self.reading.in_values
            if is_unfinished or any(start <= each.end <= end and each.rival > _DISAGREES for each in self._own):
                is_the_end = is_unfinished and not has_a_stop and not self.text[end:].strip()
                yield Finding("truncated" if is_the_end else "broken", None, None, self.text[start:end], start, end)
