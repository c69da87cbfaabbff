"""Reconstruction: can a question-answering model read the table back from the text?"""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForQuestionAnswering

from irltt.packed.distilbert import span_logits
from irltt.packed.paths import is_distilbert
from irltt.rewards.model_reward import ModelReward, Precision
from irltt.tables.example import Table
from irltt.tables.linearize import slot_words

# Appendix A.3.
PAPER_QUESTIONS = {
    "Name_ID": "What is the name of the person in the description?",
    "place of birth": "What is the place of birth of the person in the description?",
    "place of death": "What is the place of death of the person in the description?",
    "country of citizenship": "Which country does the person in the description belong to?",
}
_LONGEST_ANSWER = 30  # tokens
_WINDOW = 384  # tokens of question and text, as in SQuAD training


def answer_overlap(answer: str, value: str) -> float:
    """The share of the value's words that are in the answer; "Ottawa, Ontario" and "Ada (poet)" count as one word."""
    wanted = _wanted(value)
    return (wanted & _words(answer)).total() / wanted.total() if wanted else float(value in answer)


def _could_score(plain_text: str, values: Iterable[str]) -> bool:
    """An answer is a part of the text. If the text has no word of the values, the model need not be asked."""
    return any(not (wanted := _wanted(value)) or any(word in plain_text for word in wanted) for value in values)


def _wanted(value: str) -> Counter[str]:
    return _words(re.split(r",\s|[(\[]", value)[0]) or _words(value)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", _plain(text)))


def _plain(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def _key(slot: str) -> str:
    return re.sub(r"[\s_]", "", slot.lower())


class Reconstruction(ModelReward):
    """The mean overlap of answers with values, over the table's slot types.

    Args:
        questions: A question for each slot named; other slots get the paper's, or one made from their name.
        slots: Ask about these slots only. A table with none of them gets `None`.
    """

    def __init__(
        self,
        model: str = "distilbert/distilbert-base-cased-distilled-squad",
        questions: Mapping[str, str] | None = None,
        slots: Sequence[str] | None = None,
        batch_size: int | None = None,
        dtype: Precision = "float32",
    ) -> None:
        super().__init__(AutoModelForQuestionAnswering, model, batch_size, dtype)
        self.questions = {_key(slot): text for slot, text in {**PAPER_QUESTIONS, **(questions or {})}.items()}
        self.slots = None if slots is None else set(map(_key, slots))

    def question(self, slot: str) -> str:
        return self.questions.get(_key(slot), f"What is the {slot_words(slot)}?")

    def __call__(self, completions: Sequence[str], tables: Sequence[Table], **_: Any) -> list[float | None]:
        asked = list(zip(completions, map(self.ask, tables), strict=True))
        plain = {text: _plain(text) for text in completions}
        answers = self.answer(
            (question, text)
            for text, questions in asked
            for question, values in questions.items()
            if _could_score(plain[text], values)
        )
        return [
            fmean(
                max(answer_overlap(answers.get((question, text), ""), value) for value in values)
                for question, values in questions.items()
            )
            if questions
            else None
            for text, questions in asked
        ]

    def ask(self, table: Table) -> dict[str, list[str]]:
        """Each question with its right answers: a slot may occur several times."""
        questions: dict[str, list[str]] = {}
        for slot in table:
            if "role" not in slot and (self.slots is None or _key(slot["slot"]) in self.slots):
                questions.setdefault(self.question(slot["slot"]), []).append(slot["value"])
        return questions

    @torch.no_grad()
    def answer(self, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """The best span for each (question, text). A long text is read in overlapping windows."""
        best = dict.fromkeys(pairs, (-torch.inf, ""))
        queue = sorted(best, key=lambda pair: len(pair[1]))
        tokens = functools.cache(lambda text: len(self.tokenizer(text, verbose=False)["input_ids"]))
        for batch in self.passes(queue, [tokens(question) + tokens(text) for question, text in queue]):
            windows = self.windows(
                [pair[0] for pair in batch], [pair[1] for pair in batch], padding=True, return_tensors="pt"
            )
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
    """The score, first token and last token of each row's best span; the score is -inf for an empty text."""
    length, (start_logits, end_logits) = in_text.shape[1], logits.unbind(2)
    allowed = torch.ones(length, length, dtype=torch.bool).triu().tril(_LONGEST_ANSWER - 1)
    allowed = allowed & in_text[:, :, None] & in_text[:, None]
    scores, places = (
        (start_logits[:, :, None] + end_logits[:, None]).masked_fill(~allowed, -torch.inf).flatten(1).max(1)
    )
    return [(score, *divmod(place, length)) for score, place in zip(scores.tolist(), places.tolist(), strict=True)]
