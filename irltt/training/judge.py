"""Fine-tune the judge's entailment model on a data set's own texts and on damaged copies of them."""

import random
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from transformers import TrainingArguments

from irltt.errors import InputError
from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging.damage import DAMAGES, Damaged
from irltt.faithfulness.judging.entailment import Question
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.reading import Reading
from irltt.metrics.agreement import auc
from irltt.tables.example import Example
from irltt.training.fine_tuning import train_on_rows


def measure(judge: Judge, examples: Sequence[Example]) -> dict[str, float]:
    """Judge each table's first reference, and two damaged copies of it.

    `caught` and `false_alarms` are the shares of the copies and of the references whose verdict is "review". `auc` is
    the chance that a reference scores higher than a copy.
    """
    rng, pairs = random.Random(0), _with_copies(examples, seed=0)
    damaged = [Case(copy.table, copy.text) for _, own in pairs for copy in rng.sample(own, min(2, len(own)))]
    sound, faulty = judge.check([case for case, _ in pairs], progress=True), judge.check(damaged, progress=True)
    scores = [[(each.support or 0) * (each.coverage or 0) for each in results] for results in (sound, faulty)]
    return {
        "texts": len(sound) + len(faulty),
        "caught": fmean(each.verdict == "review" for each in faulty),
        "false_alarms": fmean(each.verdict == "review" for each in sound),
        "auc": auc(*scores),
    }


def is_better(new: dict[str, float], old: dict[str, float]) -> bool:
    """Compare two results of `measure` by their verdicts, and by their scores where the verdicts do equally well."""
    new_rank, old_rank = ((round(each["caught"] - each["false_alarms"], 9), each["auc"]) for each in (new, old))
    return new_rank > old_rank


def fine_tune(judge: Judge, examples: Sequence[Example], args: TrainingArguments, checkpoint: str | None) -> None:
    entailment = judge.entailment
    rows = [
        dict(entailment.tokenizer(next(entailment.windows(question)), question.hypothesis)) | {"labels": labels}
        for question, labels in labelled_questions(judge, examples, args.seed).items()
        if entailment.fits(question.hypothesis)
    ]
    # Half of the weights are word embeddings, and a user's few texts would only unsettle them.
    entailment.model.get_input_embeddings().requires_grad_(False)
    train_on_rows(entailment, rows, args, checkpoint, "judge", compute_loss_func=_loss)
    entailment.forget()


def labelled_questions(judge: Judge, examples: Sequence[Example], seed: int) -> dict[Question, list[int]]:
    """Return questions as the judge asks them, each with a 1 for every label of the model's that would be right."""
    entailment, labelled = judge.entailment, dict[Question, list[int]]()
    labels = range(entailment.model.config.num_labels)
    entailed = [int(label == entailment.entailed) for label in labels]
    not_entailed = [1 - each for each in entailed]
    contradicted = [int(label == entailment.contradicted) for label in labels]
    for case, copies in _with_copies(examples, seed):
        for copy in copies:
            right = contradicted if copy.contradicts and any(contradicted) else not_entailed
            labelled |= dict.fromkeys(_wrong_in(copy, Reading(copy.table, copy.text, judge.house_style)), right)
        reading = Reading(case.table, case.text, judge.house_style)
        labelled |= {each.question: entailed for each in reading.sentences if each.is_a_claim}
        labelled |= {each.question(): entailed for each in reading.statements if each.spans}
    return labelled


def _wrong_in(copy: Damaged, reading: Reading) -> Iterator[Question]:
    for (start, end), question, is_a_claim, *_ in reading.sentences:
        if is_a_claim and any(start <= place < end for place in copy.wrong):
            yield question
    yield from (each.question() for each in reading.statements if each.fact.slot in copy.unstated)


def _with_copies(examples: Sequence[Example], seed: int) -> list[tuple[Case, list[Damaged]]]:
    rng, tables = random.Random(seed), [example.table for example in examples]
    cases = [Case(example.table, example.references[0]) for example in examples if example.references]
    pairs = [(case, [copy for damage in DAMAGES if (copy := damage(*case[:2], tables, rng))]) for case in cases]
    if not any(copies for _, copies in pairs):
        raise InputError("no description mentions a value of its table, so there is nothing to damage")
    return pairs


def _loss(outputs: Any, labels: Tensor, num_items_in_batch: Any = None) -> Tensor:
    """The negative log-probability of any right label. `Trainer` counts each label of each row as an item."""
    right = outputs.logits.float().log_softmax(-1).masked_fill(labels == 0, -torch.inf).logsumexp(-1)
    return -right.sum() * labels.shape[1] / (num_items_in_batch or labels.numel())
