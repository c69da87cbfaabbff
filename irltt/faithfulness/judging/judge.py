"""`Judge`: say which texts are ready to publish, by what they mean."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from more_itertools import always_iterable, chunked
from tqdm.auto import tqdm

from irltt.errors import InputError, located
from irltt.faithfulness.checks import SENTENCES, Case, Check, Finding, find_faults
from irltt.faithfulness.judging import DEFAULT_JUDGE
from irltt.faithfulness.judging.asking import Answers, gather
from irltt.faithfulness.judging.copying import Sources
from irltt.faithfulness.judging.entailment import Entailment, JudgeDType, shared_entailment
from irltt.faithfulness.judging.fluency import Fluency, shared_fluency
from irltt.faithfulness.judging.language import foreign_language
from irltt.faithfulness.judging.prose import Prose
from irltt.faithfulness.judging.quality import Quality, sigmoid
from irltt.faithfulness.judging.reading import Reading
from irltt.faithfulness.judging.signals import OF_A_VOICE, signals_of
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.judging.weighing import weigh
from irltt.pretrained.saved import JUDGE_FILE
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example, Table
from irltt.tables.io.sources import READERS

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE = {"cpu": 64, "accelerator": 128}  # their questions are batched together
_FEWEST_FOR_A_SCALE, _MOST_FOR_A_SCALE = 5, 32  # descriptions


class Judge:
    """Reads a text against its table with an entailment model and a language model, and says whether it is ready.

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
        self.quality, self.always_true = Quality.load(), list[str]()
        self._descriptions: list[Example] = []

    @functools.cached_property
    def language_model(self) -> Fluency:
        """It is loaded only when it is needed, which it is not for `support` and `coverage`."""
        return shared_fluency(self.quality.fluency_model, self.entailment.model.device)

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        house_style: Any = None,
        always_true: str | Sequence[str] = (),
        device: str | torch.device | None = None,
        batch_size: int | None = None,
        dtype: JudgeDType = "float32",
        revision: str | None = None,
    ) -> "Judge":
        """Load a judge.

        Args:
            name: An NLI model's folder or name on the Hub, in place of the default; or a folder of `save_pretrained`.
            house_style: Approved descriptions with their tables, as for `load_tables`, or a model that irltt trained.
                The phrases that recur in those descriptions, or in that model's training data, are excused,
                unless they state a fact. The descriptions also serve as in `use_descriptions`.
            always_true: Sentences that hold for every row, such as "Shipping is free."
            device: By default, a GPU if there is one.
            batch_size: The number of questions in a forward pass. By default a pass is filled up to a number of tokens.
            dtype: "float32", "bfloat16" or "int8", which is faster on a CPU with AVX-512 VNNI and a little less exact.
            revision: The model's branch, tag or commit on the Hub.
        """
        with located("house style"):
            described = read_examples(house_style) if _are_descriptions(house_style) else []
            style = as_house_style(described or house_style)
        own = Path(name or "", JUDGE_FILE).expanduser()
        quality = Quality.load(own) if name and own.is_file() else Quality.load()
        entailment = shared_entailment(quality.model or os.fspath(name or DEFAULT_JUDGE), batch_size, dtype, revision)
        entailment.to(torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu"))
        judge = cls(entailment, style)
        judge.quality, judge.always_true = quality, list(always_iterable(always_true))
        judge.use_descriptions(described)
        return judge

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights of `quality` and the names of the two models, as `judge.json`."""
        name = self.entailment.model.name_or_path
        replace(self.quality, model=os.path.abspath(name) if os.path.isdir(name) else name).save(
            Path(folder).expanduser()
        )

    def use_descriptions(self, examples: Sequence[Example]) -> None:
        """Take approved descriptions as the scale for wording, and as what a sentence may have been copied from."""
        self._descriptions = [example for example in examples if example.references]
        for name in ("_sources", "_allowances"):
            vars(self).pop(name, None)

    def __call__(self, tables: Any, texts: str | Sequence[str], *, progress: bool = True) -> Any:
        """Judge one text and give its result, or a list of texts and give a list of results.

        A result has the keys "missing", "unsupported", "problems", "contradicted", "doubtful", "pitch", "support",
        "coverage", "fluency", "quality", "verdict" and "findings". The verdict is "ready" if the quality reaches the
        pass mark, which a text with a fault never does, and "review" otherwise.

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
                results += map(self._decided, self._with_signals(batch))
                bar.update(len(batch))
        return results

    def support(self, tables: Sequence[Table], texts: Sequence[str]) -> list[float]:
        """Score each text from 0 to 1 for saying nothing but what its table bears out."""
        return [check.support or 0.0 for check in self.meanings(list(map(Case, tables, texts)))]

    def coverage(self, tables: Sequence[Table], texts: Sequence[str]) -> list[float]:
        """Score each text from 0 to 1 for stating every fact of its table."""
        return [check.coverage or 0.0 for check in self.meanings(list(map(Case, tables, texts)))]

    def meanings(self, cases: Sequence[Case]) -> list[Check]:
        """Check only what the texts say. The results have no quality, so their verdict means nothing."""
        return self._meanings(cases)[0]

    def _meanings(self, cases: Sequence[Case]) -> tuple[list[Check], list[Answers]]:
        readings = [Reading(case.table, case.text, self.house_style, self.always_true) for case in cases]
        found = gather(self.entailment, readings, self.shortcuts)
        return [weigh(answers, find_faults(*case)) for answers, case in zip(found, cases, strict=True)], found

    def _with_signals(self, cases: Sequence[Case]) -> list[Check]:
        read = self.language_model.read([case.table for case in cases], [case.text for case in cases])
        checks = []
        for check, answers, tokens in zip(*self._meanings(cases), read, strict=True):
            prose, table = Prose(reading := answers.reading, tokens), reading.table
            findings = [self._with_its_source(table, each) for each in check.findings]
            if language := foreign_language(check.text, reading.in_values):
                findings.append(Finding("language", value=f"the judge reads only English, and this is {language!r}"))
            else:
                findings += [
                    each for each in prose.findings() if each.kind != "truncated" or "cut_off" not in check.problems
                ]
            checks.append(replace(check, findings=tuple(findings), signals=signals_of(check, answers, prose)))
        return checks

    def _with_its_source(self, table: Table, finding: Finding) -> Finding:
        return (
            replace(finding, source=self._sources.of(table, finding.words or ""))
            if finding.kind in SENTENCES
            else finding
        )

    def _decided(self, check: Check) -> Check:
        quality, usual = self.quality, self.quality.usual
        signals = {name: value + self._allowances.get(name, 0.0) for name, value in check.signals.items()}
        fluency = round(sigmoid(signals["fluency"] - usual["fluency"]), 6)
        check = replace(
            check, fluency=fluency, chance=round(quality.of(signals), 6), pass_mark=quality.pass_mark, signals=signals
        )
        is_just_weak = check.verdict == "review" and not check.faults
        return check.with_finding(Finding("low_quality", value=quality.weakness(signals))) if is_just_weak else check

    @functools.cached_property
    def _sources(self) -> Sources:
        return Sources(self._descriptions)

    @functools.cached_property
    def _allowances(self) -> dict[str, float]:
        """A text that is worded like the user's usual description does no worse by that than a usual accepted one."""
        if len(self._descriptions) < _FEWEST_FOR_A_SCALE:
            return {}
        examples = self._descriptions[:: -(-len(self._descriptions) // _MOST_FOR_A_SCALE)]
        own = self._with_signals([Case(each.table, each.references[0]) for each in examples])
        return {
            name: max(0.0, self.quality.usual[name] - median(each.signals[name] for each in own)) for name in OF_A_VOICE
        }


def as_judge(judge: object, house_style: HouseStyle, device: str | torch.device | None = None) -> Judge:
    """Take a `Judge` as it is, or load the one that `judge` names. `True` stands for the default."""
    if isinstance(judge, Judge):
        return judge
    if judge is not True and not isinstance(judge, str | os.PathLike):
        raise InputError(f"judge must be True, a model's name or folder, or a Judge, got {judge!r:.40}")
    return Judge.from_pretrained(None if judge is True else judge, house_style=house_style, device=device)


def _are_descriptions(source: Any) -> bool:
    is_a_path = isinstance(source, str | os.PathLike)
    return Path(source).suffix.lower() in READERS if is_a_path else not isinstance(source, HouseStyle | None)


def as_house_style(source: Any) -> HouseStyle:
    if source is None or isinstance(source, HouseStyle):
        return source or HouseStyle()
    is_a_model = not _are_descriptions(source)
    style = HouseStyle.from_pretrained(source) if is_a_model else HouseStyle.learn(read_examples(source))
    if not style.phrases:
        why = f"{source} has none saved" if is_a_model else "no phrase recurs in three of its descriptions"
        logger.warning("there is no house style, because %s", why)
    return style
