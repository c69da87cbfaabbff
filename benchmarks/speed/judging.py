"""Both sides of the case `judge`: the support and coverage of texts that people have rated."""

import transformers as hf

from irltt import Judge
from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging.entailment import Entailment, Input
from irltt.sheets.sheet import read_examples
from speed.turns import Turns
from speed.workloads import DATA, Workload


def cases(work: Workload) -> list[Case]:
    """Evenly spaced from the shortest text to the longest, so that a few stand for all."""
    ranked = sorted(read_examples(DATA / "judged" / "webnlg2020.jsonl"), key=lambda example: len(example.references[0]))
    chosen = (ranked[(2 * number + 1) * len(ranked) // (2 * work.tables)] for number in range(work.tables))
    return [Case(example.table, example.references[0]) for example in chosen]


class _Recorder(Entailment):
    """Notes each pair that reaches the model."""

    def __init__(self, model: str) -> None:
        self.pairs: list[Input] = []
        super().__init__(model)

    def logits(self, pairs):
        self.pairs += pairs
        return super().logits(pairs)


def pairs_of(work: Workload, device: str) -> list[Input]:
    """The distinct pairs of these texts, from the shortest to the longest. Later ones depend on earlier answers."""
    recorder = _Recorder(work.model)
    recorder.to(device)
    tables, texts, _ = zip(*cases(work), strict=True)
    Judge(recorder, shortcuts=False).support(tables, texts)
    return sorted(recorder.pairs, key=lambda pair: len(recorder.tokenizer(*pair)["input_ids"]))


def pipeline(work: Workload, turns: Turns, settings: dict) -> None:
    """It gets every pair of the judge's method once, sorted by length, and is not charged for finding them.

    That includes the pairs that irltt's shortcuts leave out, as docs/judge.md describes.
    """
    inputs = [{"text": first, "text_pair": second} for first, second in pairs_of(work, turns.device)]
    classify = hf.pipeline("text-classification", work.model, dtype="float32", device=turns.device)
    for _ in turns:
        classify(inputs, batch_size=work.batch_size, top_k=None)


def judge(work: Workload, turns: Turns, settings: dict) -> None:
    own = Judge.from_pretrained(work.model, device=turns.device)
    tables, texts, _ = zip(*cases(work), strict=True)
    for _ in turns:
        own.entailment.forget_answers()
        own.support(tables, texts)
