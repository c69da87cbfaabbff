"""The reward for a text from which a question-answering model can read the table's values back."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import torch
from more_itertools import map_reduce
from torch import Tensor
from transformers import AutoModelForQuestionAnswering

from irltt.packed.distilbert import span_logits
from irltt.packed.paths import is_distilbert
from irltt.pretrained.scoring_model import DType, ScoringModel
from irltt.tables.example import Table, column_key, is_context
from irltt.tables.linearize import slot_words

# From appendix A.3 of Ghosh et al. 2021.
PAPER_QUESTIONS = {
    "Name_ID": "What is the name of the person in the description?",
    "place of birth": "What is the place of birth of the person in the description?",
    "place of death": "What is the place of death of the person in the description?",
    "country of citizenship": "Which country does the person in the description belong to?",
}
_LONGEST_ANSWER = 30  # tokens
_WINDOW = 384  # tokens of question and text, as in SQuAD training


def answer_overlap(answer: str, value: str) -> float:
    """Return the share of the value's words that are in the answer, ignoring case and accents.

    The value is cut at a comma or a bracket, so "Ottawa" is a full answer for "Ottawa, Ontario".
    """
    wanted = _wanted(value)
    return (wanted & _words(answer)).total() / wanted.total() if wanted else float(value in answer)


def _worth_asking(questions: Mapping[str, list[str]], text: str) -> Iterator[str]:
    """An answer is a part of the text, so a question can score only if the text has a word of one of its values."""
    plain = _plain(text)
    for question, values in questions.items():
        if any(not wanted or any(word in plain for word in wanted) for wanted in map(_wanted, values)):
            yield question


def _wanted(value: str) -> Counter[str]:
    return _words(re.split(r",\s|[(\[]", value)[0]) or _words(value)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", _plain(text)))


def _plain(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def _key(slot: str) -> str:
    return column_key(slot).replace(" ", "")  # so that "birthPlace" is "birth place"


class Reconstruction(ScoringModel):
    """Rewards a text that states each value in its right role (Ghosh et al. 2021, section 2.2 and appendix A.3).

    An extractive question-answering model is asked one question about the text for each slot name in the table.

        reward = mean over the questions of (the value's words that are in the answer / the value's words)

    Where a slot name has several values, the best one counts.

    Args:
        model: The question-answering model's folder or name on the Hub.
        questions: Your own question for each slot that you name. Any other slot gets the paper's question, if there
            is one, or "What is the <slot name>?".
        slots: Ask about these slots only. A table with none of them gets `None`.
        batch_size: The number of questions in a forward pass. By default a pass is filled up to a number of tokens.
        dtype: "float32" or "bfloat16".
        revision: The model's branch, tag or commit on the Hub.

    Example:
        >>> table = [{"slot": "place of birth", "value": "London"}]
        >>> texts = ["Ada was born in London and died in Paris.", "Ada was born in Paris and died in London."]
        >>> Reconstruction(questions={"place of birth": "Where was she born?"})(texts, [table] * 2)
        [1.0, 0.0]
    """

    def __init__(
        self,
        model: str = "distilbert/distilbert-base-cased-distilled-squad",
        questions: Mapping[str, str] | None = None,
        slots: Sequence[str] | None = None,
        batch_size: int | None = None,
        dtype: DType = "float32",
        revision: str | None = None,
    ) -> None:
        super().__init__(AutoModelForQuestionAnswering, model, batch_size, dtype, revision)
        self.questions = {_key(slot): text for slot, text in {**PAPER_QUESTIONS, **(questions or {})}.items()}
        self.slots = None if slots is None else set(map(_key, slots))

    def question(self, slot: str) -> str:
        return self.questions.get(_key(slot), f"What is the {slot_words(slot)}?")

    def __call__(self, completions: Sequence[str], tables: Sequence[Table], **_: object) -> list[float | None]:
        asked = list(zip(completions, map(self.ask, tables), strict=True))
        answers = self.answer((question, text) for text, own in asked for question in _worth_asking(own, text))

        def score(question: str, values: list[str], text: str) -> float:
            return max(answer_overlap(answers.get((question, text), ""), value) for value in values)

        return [fmean(score(*item, text) for item in own.items()) if own else None for text, own in asked]

    def ask(self, table: Table) -> dict[str, list[str]]:
        """Return the questions about `table`, each with its right answers. A slot name may have several values."""
        chosen = [slot for slot in table if self.slots is None or _key(slot["slot"]) in self.slots]
        required = [slot for slot in chosen if not is_context(slot)]
        return map_reduce(required, lambda slot: self.question(slot["slot"]), lambda slot: slot["value"])

    @torch.no_grad()
    def answer(self, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """Return the model's answer for each (question, text), which is the span of the text that it scores highest."""
        best = dict.fromkeys(pairs, (-torch.inf, ""))
        queue = sorted(best, key=lambda pair: len(pair[1]))
        tokens = functools.cache(lambda text: len(self.tokenizer(text, verbose=False)["input_ids"]))
        for batch in self.batches(queue, lambda pair: sum(map(tokens, pair))):
            questions, texts = map(list, zip(*batch, strict=True))
            windows = self.windows(questions, texts, padding=True, return_tensors="pt")
            origins = windows.pop("overflow_to_sample_mapping").tolist()
            in_text = torch.tensor([[part == 1 for part in window.sequence_ids] for window in windows.encodings])
            spans = _best_spans(self._span_logits(windows).float().cpu(), in_text)
            for origin, window, (score, start, end) in zip(origins, windows.encodings, spans, strict=True):
                pair = batch[origin]
                if score > best[pair][0]:
                    # Whole words, so that an answer does not end inside a name.
                    left = window.word_to_chars(window.word_ids[start], 1)[0]
                    right = window.word_to_chars(window.word_ids[end], 1)[1]
                    best[pair] = (score, pair[1][left:right])
        return {pair: answer for pair, (_, answer) in best.items()}

    def windows(self, questions: list[str], texts: list[str], **settings: Any) -> Any:
        """Tokenize each question with its text. A text too long for the model is cut into overlapping windows."""
        return self.tokenizer(
            questions,
            texts,
            truncation="only_second",
            max_length=min(_WINDOW, self.tokenizer.model_max_length),
            stride=2 * _LONGEST_ANSWER,
            return_overflowing_tokens=True,
            **settings,
        )

    def _span_logits(self, windows: Any) -> Tensor:
        if is_distilbert(self.model) and self.tokenizer.padding_side == "right":
            return span_logits(self.model, [own.ids[: sum(own.attention_mask)] for own in windows.encodings])
        output = self.model(**windows.to(self.model.device))
        return torch.stack([output.start_logits, output.end_logits], 2)


def _best_spans(logits: Tensor, in_text: Tensor) -> list[tuple[float, int, int]]:
    """Return the score, first token and last token of each row's best span. An empty text gets the score -inf."""
    length, (start_logits, end_logits) = in_text.shape[1], logits.unbind(2)
    allowed = torch.ones(length, length, dtype=torch.bool).triu().tril(_LONGEST_ANSWER - 1)
    allowed = allowed & in_text[:, :, None] & in_text[:, None]
    span_scores = start_logits[:, :, None] + end_logits[:, None]
    scores, places = span_scores.masked_fill(~allowed, -torch.inf).flatten(1).max(1)
    return [(score, *divmod(place, length)) for score, place in zip(scores.tolist(), places.tolist(), strict=True)]
