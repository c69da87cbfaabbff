"""`Judge`: say which texts are ready to publish, by what they mean."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from more_itertools import chunked
from tqdm.auto import tqdm

from irltt.errors import InputError, located
from irltt.faithfulness.checks import Case, Check, find_faults
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.faithfulness.judging.asking import gather
from irltt.faithfulness.judging.entailment import Entailment, JudgeDType, shared_entailment
from irltt.faithfulness.judging.reading import Reading
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.judging.weighing import weigh
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Table
from irltt.tables.io.sources import READERS

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE = {"cpu": 64, "accelerator": 128}  # their questions are batched together


class Judge:
    """Reads a text against its table with an entailment (NLI) model, and says whether it is ready to publish.

    Make one with `from_pretrained`, and call it on a table and a text, or on a list of each. The default model reads
    English only. docs/judge.md says how far to trust it. Set its `shortcuts` to false to have the model asked about
    the facts that the matcher can settle, too.

    Example:
        >>> judge = Judge.from_pretrained()
        >>> table = {"name": "Mira", "material": "oak", "price": "£41"}
        >>> judge(table, "Mira is made of oak and costs £41.")["verdict"]
        'ready'
        >>> result = judge(table, "Mira is made of oak and costs £41. It has a lifetime guarantee.")
        >>> result["verdict"], result["doubtful"]
        ('review', ['It has a lifetime guarantee.'])
    """

    def __init__(self, entailment: Entailment, house_style: HouseStyle | None = None, shortcuts: bool = True) -> None:
        self.entailment, self.house_style, self.shortcuts = entailment, house_style or HouseStyle(), shortcuts

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        house_style: Any = None,
        device: str | torch.device | None = None,
        batch_size: int | None = None,
        dtype: JudgeDType = "float32",
        revision: str | None = None,
    ) -> "Judge":
        """Load a judge.

        Args:
            name: An NLI model's folder or name on the Hub, in place of the default.
            house_style: Approved descriptions with their tables, as for `load_tables`, or a model that irltt trained.
                The phrases that recur in those descriptions, or in that model's training data, are no claims.
            device: By default, a GPU if there is one.
            batch_size: The number of questions in a forward pass. By default a pass is filled up to a number of tokens.
            dtype: "float32", "bfloat16" or "int8", which is faster on a CPU with AVX-512 VNNI and a little less exact.
            revision: The model's branch, tag or commit on the Hub.
        """
        with located("house style"):
            style = as_house_style(house_style)
        entailment = shared_entailment(os.fspath(name or DEFAULT_JUDGE), batch_size, dtype, revision)
        entailment.to(torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu"))
        return cls(entailment, style)

    def __call__(self, tables: Any, texts: str | Sequence[str], *, progress: bool = True) -> Any:
        """Judge one text and give its result, or a list of texts and give a list of results.

        A result has the keys "missing", "unsupported", "problems", "doubtful", "support", "coverage", "verdict" and
        "findings". The verdict is "ready" if there is no finding of any kind, and "review" otherwise.

        Args:
            tables: A dict or a list of slots for one text. For many, anything that `load_tables` takes or returns.
            texts: A text, or one for each table.
            progress: Show a progress bar when the work takes over a second.
        """
        listed = [texts] if isinstance(texts, str) or texts is None else list(texts)
        for text in (text for text in listed if not isinstance(text, str)):
            raise InputError(f"a text to judge must be a string, got {text!r:.40}")
        examples = read_examples(tables)
        if len(examples) != len(listed):
            raise InputError(f"got {len(listed)} texts for {len(examples)} tables; give one text for each table")
        checks = self.check([Case(each.table, text) for each, text in zip(examples, listed, strict=True)], progress)
        results = [{key: value for key, value in check.to_dict().items() if key != "text"} for check in checks]
        return results[0] if isinstance(texts, str) else results

    def check(self, cases: Sequence[Case], progress: bool = False) -> list[Check]:
        """Judge texts whose tables have been read already."""
        results: list[Check] = []
        at_once = _TEXTS_AT_ONCE["cpu" if self.entailment.model.device.type == "cpu" else "accelerator"]
        with tqdm(total=len(cases), desc="Judging", unit="text", disable=not progress, leave=False, delay=1) as bar:
            for batch in chunked(cases, at_once):
                readings = [Reading(case.table, case.text, self.house_style) for case in batch]
                found = gather(self.entailment, readings, self.shortcuts)
                results += (weigh(evidence, find_faults(*case)) for evidence, case in zip(found, batch, strict=True))
                bar.update(len(batch))
        return results

    def support(self, tables: Sequence[Table], texts: Sequence[str]) -> list[float]:
        """Score each text from 0 to 1 for saying nothing but what its table bears out."""
        return [check.support or 0.0 for check in self.check(list(map(Case, tables, texts)))]

    def coverage(self, tables: Sequence[Table], texts: Sequence[str]) -> list[float]:
        """Score each text from 0 to 1 for stating every fact of its table."""
        return [check.coverage or 0.0 for check in self.check(list(map(Case, tables, texts)))]


def as_judge(judge: object, house_style: HouseStyle, device: str | torch.device | None = None) -> Judge:
    """Take a `Judge` as it is, or load the one that `judge` names. `True` stands for the default."""
    if isinstance(judge, Judge):
        return judge
    if judge is not True and not isinstance(judge, str | os.PathLike):
        raise InputError(f"judge must be True, a model's name or folder, or a Judge, got {judge!r:.40}")
    return Judge.from_pretrained(None if judge is True else judge, house_style=house_style, device=device)


def as_house_style(source: Any) -> HouseStyle:
    if source is None or isinstance(source, HouseStyle):
        return source or HouseStyle()
    is_a_model = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() not in READERS
    style = HouseStyle.from_pretrained(source) if is_a_model else HouseStyle.learn(read_examples(source))
    if not style.phrases:
        why = f"{source} has none saved" if is_a_model else "no phrase recurs in three of its descriptions"
        logger.warning("there is no house style, because %s", why)
    return style
