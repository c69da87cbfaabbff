"""Ask an entailment (NLI) model whether a premise bears out a hypothesis, however long either is."""

import functools
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple
from weakref import WeakValueDictionary

import torch
from more_itertools import chunked, constrained_batches
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from irltt.errors import InputError
from irltt.faithfulness.judging.int8 import use_int8
from irltt.packed.deberta import DebertaPath
from irltt.packed.paths import deberta_path
from irltt.pretrained.scoring_model import ScoringModel

Input = tuple[str, str]  # a premise and a hypothesis
JudgeDType = Literal["float32", "bfloat16", "int8"]

_LONGEST_WINDOW = 512  # tokens; models with a longer one have still learned entailment from short premises
_MOST_WINDOWS = 4  # that are tried for one hypothesis
_PAIRS_KEPT = 2**16
_PROBES = {"A man is sleeping.": "entailment", "A woman is running a race.": "contradiction"}


class Question(NamedTuple):
    """Asks whether the sentences `premise`, taken together, bear out `hypothesis`."""

    premise: tuple[str, ...]
    hypothesis: str
    opening: str = ""  # a sentence that each window of the premise starts with


class Answer(NamedTuple):
    """The model's log-odds that a hypothesis is entailed, and its probability that it is contradicted."""

    log_odds: float
    contradiction: float = 0.0

    @property
    def is_contradicted(self) -> bool:
        return self.contradiction > 0.9


class Entailment(ScoringModel):
    """An entailment model that answers questions in batches. It remembers its latest answers.

    A premise that does not fit the model's window is read in several windows, starting with the sentences that share
    the most words with the hypothesis, and the best answer counts. A hypothesis that fills over a third of the window
    is judged in pieces, and the worst counts.
    """

    tokens_per_batch: ClassVar = {"cpu": 1024, "accelerator": 4096}

    def __init__(
        self, model: str, batch_size: int | None = None, dtype: JudgeDType = "float32", revision: str | None = None
    ) -> None:
        stored = "float32" if dtype == "int8" else dtype
        super().__init__(AutoModelForSequenceClassification, model, batch_size, stored, revision)
        self.dtype = dtype
        positions = getattr(self.model.config, "max_position_embeddings", 0) - 2  # RoBERTa skips two, XLNet has -1
        window = min(size for size in (_LONGEST_WINDOW, self.tokenizer.model_max_length, positions) if size > 0)
        self.tokenizer.split_special_tokens = True  # a text's own "</s>" is text
        self.room = window - self.tokenizer.num_special_tokens_to_add(pair=True)
        if self.tokenizer.pad_token is None:
            self.batch_size = 1
        self._answers: dict[Input, Answer] = {}
        self._length = functools.lru_cache(_PAIRS_KEPT)(self._count_tokens)
        self.entailed, self.contradicted = self._find_labels(model)

    def to(self, device: torch.device) -> None:
        if self.model.device != device:
            super().to(device)
            self.forget()

    def forget(self) -> None:
        """Drop all that was computed from the model's weights. Call this after changing them."""
        self.forget_answers()
        vars(self).pop("_fast_path", None)

    def forget_answers(self) -> None:
        """Drop all that is remembered of texts."""
        self._answers.clear()
        self._length.cache_clear()

    def ask(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer each question."""
        pieces = [self._pieces(question.hypothesis, self.room // 3) for question in questions]
        asked = [q._replace(hypothesis=piece) for q, own in zip(questions, pieces, strict=True) for piece in own]
        answers = iter(self._best_of_windows(asked))
        return [min(islice(answers, len(own))) for own in pieces]

    def windows(self, question: Question) -> Iterator[str]:
        """Yield the premise in parts that fit beside the hypothesis, the most promising part first."""
        opening = self._pieces(question.opening, self.room // 4)[0]  # it only names the subject, so a part will do
        room = self.room - self._length(question.hypothesis) - self._length(opening)
        units = question.premise or ("",)
        if sum(map(self._length, units)) > room:
            units = tuple(piece for unit in units for piece in self._pieces(unit, self.room // 3))
            order = _by_relevance(units, question.hypothesis)
        else:
            order = list(range(len(units)))
        for window in constrained_batches(order, room, get_len=lambda index: self._length(units[index]), strict=False):
            yield " ".join([opening, *(units[index] for index in sorted(window))]).strip()

    def _best_of_windows(self, questions: list[Question]) -> list[Answer]:
        best = [Answer(-math.inf)] * len(questions)
        remaining = {number: self.windows(question) for number, question in enumerate(questions)}
        for _ in range(_MOST_WINDOWS):
            turn = {number: window for number, windows in remaining.items() for window in islice(windows, 1)}
            answers = self._answer([(window, questions[number].hypothesis) for number, window in turn.items()])
            for number, answer in zip(turn, answers, strict=True):
                best[number] = max(best[number], answer)
            remaining = {number: remaining[number] for number in turn if best[number].log_odds < 0}
        return best

    def _answer(self, pairs: list[Input]) -> list[Answer]:
        if len(self._answers) > _PAIRS_KEPT:
            self._answers.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._answers]
        if new:
            self._answers |= zip(new, self._as_answers(torch.stack(self.logits(new))), strict=True)
        return [self._answers[pair] for pair in pairs]

    def _as_answers(self, logits: Tensor) -> list[Answer]:
        odds = logits[:, self.entailed] - logits.index_fill(1, torch.tensor(self.entailed), -torch.inf).logsumexp(1)
        against = torch.zeros_like(odds) if self.contradicted is None else logits.softmax(1)[:, self.contradicted]
        # The last digits depend on the batch that a pair was in.
        return [Answer(round(a, 3), round(b, 3)) for a, b in zip(odds.tolist(), against.tolist(), strict=True)]

    @torch.no_grad()
    def logits(self, pairs: Sequence[Input]) -> list[Tensor]:
        """The model's logits for each pair. Pairs of like length are batched together."""
        if not pairs:
            return []
        encoded = self.tokenizer(*map(list, zip(*pairs, strict=True)), verbose=False)
        rows = [{name: column[number] for name, column in encoded.items()} for number in range(len(pairs))]
        lengths = list(map(len, encoded["input_ids"]))
        found: dict[int, Tensor] = {}
        for batch in self.batches(sorted(range(len(pairs)), key=lengths.__getitem__), lengths.__getitem__):
            found |= dict(zip(batch, self._forward([rows[number] for number in batch]).float().cpu(), strict=True))
        return [found[number] for number in range(len(pairs))]

    def _forward(self, rows: list[dict[str, Any]]) -> Tensor:
        if self._fast_path:
            return self._fast_path.logits([row["input_ids"] for row in rows])
        inputs = self.tokenizer.pad(rows, padding=len(rows) > 1, return_tensors="pt")
        return self.model(**inputs.to(self.model.device)).logits

    @functools.cached_property
    def _fast_path(self) -> DebertaPath | None:
        path = deberta_path(self.model)
        if self.dtype == "int8":
            use_int8(path, self.tokenizer)
        return path

    def _count_tokens(self, text: str) -> int:
        """Count a text's tokens. A space before it can change their number, so the higher count is taken."""
        return max(map(len, self.tokenizer([text, f" {text}"], add_special_tokens=False, verbose=False)["input_ids"]))

    def _pieces(self, text: str, limit: int) -> list[str]:
        """Cut a text into about equal pieces of at most `limit` tokens, between words where it has any."""
        if len(text) < 2 or (length := self._length(text)) <= limit:
            return [text]
        words = re.findall(r"\S+\s*", text)
        units = words if len(words) > 1 else list(text.strip())
        parts = ("".join(part).strip() for part in chunked(units, -(-len(units) // (length // limit + 1))))
        return [piece for part in parts for piece in self._pieces(part, limit)]

    def _find_labels(self, name: str) -> tuple[int, int | None]:
        """Return the labels for entailment and for contradiction. Where they have no names, try the model out."""
        labels = {label.lower(): number for number, label in self.model.config.id2label.items()}
        if all(re.fullmatch(r"label_\d", label) for label in labels) and len(labels) > 1:
            probes = [logits.softmax(0) for logits in self.logits([("A man is asleep.", text) for text in _PROBES])]
            sure = [int(probe.argmax()) for probe in probes if probe.max() > 0.8]
            labels = dict(zip(_PROBES.values(), sure, strict=True)) if len(set(sure)) == 2 else labels
        entailed = [number for label, number in labels.items() if label.startswith(("entail", "support", "consistent"))]
        if len(entailed) != 1:
            cure = "choose an NLI model, or name its labels under id2label in its config.json"
            raise InputError(f"{name}: has no label for entailment among {', '.join(labels):.100}; {cure}")
        has_neutral = self.model.config.num_labels > 2  # otherwise the other label also stands for "not stated"
        opposite = (number for label, number in labels.items() if label.startswith(("contradict", "refute")))
        return entailed[0], next(opposite, None) if has_neutral else None


_in_use: WeakValueDictionary[tuple[Any, ...], Entailment] = WeakValueDictionary()


def shared_entailment(model: str, batch_size: int | None, dtype: JudgeDType, revision: str | None) -> Entailment:
    """Load a model, unless one with the same options is still in use. Two rewards and a judge then need only one."""
    folder = Path(model := os.path.expanduser(model))
    key = (model, folder.is_dir() and folder.stat().st_mtime_ns, batch_size, dtype, revision)
    _in_use[key] = found = _in_use.get(key) or Entailment(model, batch_size, dtype, revision)
    return found


def _by_relevance(units: Sequence[str], hypothesis: str) -> list[int]:
    """Order the units by the words that they share with the hypothesis. A word that few of them have counts more."""
    shared = [_words(hypothesis) & _words(unit) for unit in units]
    spread = Counter(word for words in shared for word in words)
    return sorted(range(len(units)), key=lambda index: -math.fsum(1 / spread[word] for word in shared[index]))


@functools.lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
