"""Both sides of the cases `judge` and `judged_rl_step`, in which models read the texts."""

import torch
import transformers as hf
from more_itertools import chunked

from irltt import Judge
from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging import DEFAULT_FLUENCY_MODEL, DEFAULT_JUDGE
from irltt.faithfulness.judging.entailment import Entailment
from irltt.faithfulness.judging.fluency import PROMPT
from irltt.sheets.sheet import read_examples
from irltt.tables.linearize import linearize
from speed.baselines import generate_and_forward
from speed.ours import trainer_for
from speed.turns import Turns
from speed.workloads import DATA, Workload

_BATCH_SIZE = 16


def cases(work: Workload) -> list[Case]:
    """Evenly spaced from the shortest text to the longest, so that a few stand for all."""
    ranked = sorted(read_examples(DATA / "judged" / "webnlg2020.jsonl"), key=lambda example: len(example.references[0]))
    chosen = (ranked[(2 * number + 1) * len(ranked) // (2 * work.tables)] for number in range(work.tables))
    return [Case(example.table, example.references[0]) for example in chosen]


class _Piped(Entailment):
    """Sends every pair through a `pipeline`, in batches of like length, and remembers none."""

    def __init__(self, model: str, device: str) -> None:
        super().__init__(model)
        self.classify = hf.pipeline("text-classification", self.model, tokenizer=self.tokenizer, device=device)

    def _answer(self, pairs):
        order = sorted(range(len(pairs)), key=lambda at: sum(map(self._length, pairs[at])))
        inputs = [{"text": pairs[at][0], "text_pair": pairs[at][1]} for at in order]
        logits = torch.empty(len(pairs), self.model.config.num_labels)
        results = self.classify(inputs, batch_size=_BATCH_SIZE, top_k=None, function_to_apply="none") if pairs else []
        for at, labels in zip(order, results, strict=True):
            for each in labels:
                logits[at, self.model.config.label2id[each["label"]]] = each["score"]
        return self._as_answers(logits)


class _Stock:
    """The judge's method without its shortcuts, on Transformers' own forward passes."""

    def __init__(self, model: str, device: str) -> None:
        self.judge = Judge(_Piped(model, device), shortcuts=False)
        self.model = hf.AutoModelForCausalLM.from_pretrained(DEFAULT_FLUENCY_MODEL, dtype="float32").to(device)
        self.tokenizer = hf.AutoTokenizer.from_pretrained(DEFAULT_FLUENCY_MODEL, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.eos_token

    def scores(self, tables: list, texts: list[str]) -> list[float]:
        checks = self.judge.meanings(list(map(Case, tables, texts)))
        pairs = [(PROMPT.format(linearize(table)), text or ".") for table, text in zip(tables, texts, strict=True)]
        batches = chunked(sorted(set(pairs), key=lambda pair: len("".join(pair))), _BATCH_SIZE)
        fluency = {pair: score for batch in batches for pair, score in zip(batch, self._fluency(batch), strict=True)}
        return [check.support + check.coverage + fluency[pair] for check, pair in zip(checks, pairs, strict=True)]

    @torch.no_grad()
    def _fluency(self, pairs: list[tuple[str, str]]) -> list[float]:
        """No pipeline scores a text. Only the texts' logits are computed, and not the prompts'."""
        inputs = self.tokenizer(["".join(pair) for pair in pairs], padding=True, return_tensors="pt")
        lengths = list(map(len, self.tokenizer([text for _, text in pairs])["input_ids"]))
        logits = self.model(**inputs.to(self.model.device), use_cache=False, logits_to_keep=max(lengths) + 1).logits
        targets = inputs["input_ids"][:, -max(lengths) :]
        nll = torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), targets.flatten(), reduction="none")
        return [
            row[-length:].mean().neg().exp().item() for row, length in zip(nll.view_as(targets), lengths, strict=True)
        ]


def pipeline(work: Workload, turns: Turns, settings: dict) -> None:
    stock, (tables, texts, _) = _Stock(work.model, turns.device), zip(*cases(work), strict=True)
    for _ in turns:
        stock.scores(tables, texts)


def judge(work: Workload, turns: Turns, settings: dict) -> None:
    own, texts = Judge.from_pretrained(work.model, device=turns.device), cases(work)
    for _ in turns:
        own.entailment.forget_answers()
        own.check(texts)


def piped_rl_step(work: Workload, turns: Turns, settings: dict) -> None:
    generate_and_forward(work, turns, settings, _Stock(DEFAULT_JUDGE, turns.device).scores)


def rl_step(work: Workload, turns: Turns, settings: dict) -> None:
    own = Judge.from_pretrained(device=turns.device)  # the rewards share its model

    def count(completion_ids):
        """Each round has the same tables, which a real run's steps have not, so no answer may outlast it."""
        turns.tokens += sum(map(len, completion_ids))
        own.entailment.forget_answers()
        return [None] * len(completion_ids)

    trainer_for(work, turns, settings, [count, "support", "coverage", "fluency"], stage="rl", ce_coef=0).train()
