"""The rewards that ask the judge about a text: `support`, `coverage`, `fluency` and `quality`."""

import torch

from irltt.faithfulness.checks import Case
from irltt.faithfulness.judging import DEFAULT_FLUENCY_MODEL, DEFAULT_JUDGE
from irltt.faithfulness.judging.entailment import JudgeDType
from irltt.faithfulness.judging.fluency import mean_log_prob, shared_fluency
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.quality import Quality as Weights
from irltt.faithfulness.judging.quality import sigmoid
from irltt.tables.example import Table


class JudgedReward:
    """A base class for the rewards that hold a judge. Those with the same options share one model and its answers."""

    def __init__(
        self,
        model: str = DEFAULT_JUDGE,
        batch_size: int | None = None,
        dtype: JudgeDType = "float32",
        revision: str | None = None,
    ) -> None:
        self.judge = Judge.from_pretrained(model, device="cpu", batch_size=batch_size, dtype=dtype, revision=revision)

    def to(self, device: torch.device) -> None:
        self.judge.entailment.to(device)


class Support(JudgedReward):
    """Rewards a text that says nothing but what its table bears out. This is the judge's `support`, from 0 to 1.

    Use it together with `coverage` or `recall`, since a text that says almost nothing is well supported.

    Args:
        model: An entailment (NLI) model's folder or name on the Hub.
        batch_size: The number of questions in a forward pass. By default a pass is filled up to a number of tokens.
        dtype: "float32", "bfloat16" or "int8", as for `Judge.from_pretrained`.
        revision: The model's branch, tag or commit on the Hub.

    Example:
        >>> table = [{"slot": "name", "value": "Mira", "row": 1}, {"slot": "material", "value": "oak", "row": 2}]
        >>> plain, boastful = Support()(["Mira is made of oak.", "The award-winning Mira is oak."], [table, table])
        >>> plain > 0.5 > boastful
        True
    """

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return self.judge.support(tables, completions)


class Coverage(JudgedReward):
    """Rewards a text that states each fact in its right role. This is the judge's `coverage`, from 0 to 1.

    Args:
        model: An entailment (NLI) model's folder or name on the Hub.
        batch_size: The number of questions in a forward pass. By default a pass is filled up to a number of tokens.
        dtype: "float32", "bfloat16" or "int8", as for `Judge.from_pretrained`.
        revision: The model's branch, tag or commit on the Hub.

    Example:
        >>> table = [{"slot": "name", "value": "Ada", "row": 1}, {"slot": "birthplace", "value": "London", "row": 2}]
        >>> right, wrong = Coverage()(["Ada was born in London.", "Ada never saw London."], [table, table])
        >>> right > 0.5 > wrong
        True
    """

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return self.judge.coverage(tables, completions)


class Quality(JudgedReward):
    """Rewards a text that people would accept. This is the judge's `quality`. It takes the options of `Support`."""

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return [check.quality for check in self.judge.check(list(map(Case, tables, completions)))]


class Fluency:
    """Rewards a text that a language model finds likely after its table. A loop is likely, so add `repetition`.

    Args:
        model: A causal language model's folder or name on the Hub.

    Example:
        >>> table = [{"slot": "name", "value": "Alva", "row": 1}, {"slot": "material", "value": "oak", "row": 2}]
        >>> sound, broken = Fluency()(["Alva is made of oak.", "Alva are made oak of and"], [table, table])
        >>> sound > 2 * broken
        True
    """

    def __init__(self, model: str = DEFAULT_FLUENCY_MODEL) -> None:
        self.reader, self._usual = shared_fluency(model, torch.device("cpu")), Weights.load().usual["fluency"]

    def to(self, device: torch.device) -> None:
        self.reader.to(device)

    def __call__(self, completions: list[str], tables: list[Table], **_: object) -> list[float]:
        return [sigmoid(mean_log_prob(tokens) - self._usual) for tokens in self.reader.read(tables, completions)]
