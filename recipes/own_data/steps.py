"""Measure what each step of a finished run of few_descriptions or no_descriptions adds, on the same rows.

    python recipes/own_data/steps.py RUN DATA NAME [--steps STEP ...] [--rows N]

DATA holds the run's tables. Its rows with a description are skipped, and so are those that a small model learned from.
Every text is also read by a second judge, which took no part in training or choosing. The figures go to
results/NAME.json, the texts into RUN.
"""

import argparse
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from more_itertools import chunked

from irltt import Judge, TableToText
from irltt.cli.process import prepare_process
from irltt.faithfulness.checks import Case
from irltt.faithfulness.variety import Catalogue
from irltt.generation.chat.brief import facts_in_lines
from irltt.generation.chat.generator import ChatGenerator
from irltt.generation.chat.replies import Request
from irltt.generation.relay import row_key
from irltt.pretrained.saved import DESCRIBED_FILE, SavedWriter
from irltt.recipe.record import commit_of
from irltt.recipe.schema import load_recipe
from irltt.reports.runs import read_texts
from irltt.sheets.sheet import read_examples
from irltt.storage.files import json_lines, read_json, write_json, write_text
from irltt.storage.resuming import Journal
from irltt.tables.example import Example

HERE = Path(__file__).parent
WITNESS = "cross-encoder/nli-deberta-v3-small"
INSTRUCTION, EXAMPLES = "Write a description of the last table, in the style of the examples.", 3

Results = list[dict[str, Any]]


class Steps:
    """Writes the same rows as each step of a run would."""

    def __init__(self, run: Path, data: str, size: int | None) -> None:
        self.run, self.folder = run, SavedWriter.folder_in(run)
        self.recipe = load_recipe("few_descriptions", {"data.train": data})
        rows, learned = read_examples(data, purpose="train"), Journal(self.folder and self.folder / "written.jsonl")
        self.described = [row for row in rows if row.references]
        self.rows = [row for row in rows if not row.references and not learned.get(row_key(row))][:size]
        options: dict[str, Any] = {"house_style": self.folder or run, "dtype": self.recipe.scoring.judge_dtype}
        self.judges = [Judge.from_pretrained(name, **options) for name in (self.recipe.scoring.judge, WITNESS)]

    @cached_property
    def writer(self) -> ChatGenerator:
        writer = ChatGenerator.load(str(self.folder))
        writer.chat.policy.fast_path()  # so that no step's time holds the loading
        return writer

    def prepared(self, step: str) -> Callable[[], Results]:
        """Load what the step needs, and return its work."""
        if step == "the recipe":
            by_id = {result["id"]: result for result in read_texts(self.run / DESCRIBED_FILE)}
            return lambda: [by_id[row.id] for row in self.rows]
        if step == "prompting" and self.folder:
            return self.prompted(self.writer)
        if step == "the writer's first draft":
            writer = self.writer.writer(1, 0)
            writer.judge = writer.rewards = None
            return lambda: [w.check.to_dict() for w in sorted(writer.as_done(self.rows, 40), key=lambda w: w.number)]
        generator = self.writer if step == "the writer" else self.small_model(step)
        generator.judge = self.judges[0] if step in ("the writer", "choosing", "repairing") else None
        options = {"repair": False, "budget": 4 if self.folder else None} if step == "choosing" else {}
        return lambda: generator(self.rows, **options)

    def small_model(self, step: str) -> TableToText:
        if step != "prompting":
            return TableToText.from_pretrained(self.run / "stages/mle" if step == "fine-tuning" else self.run)
        generator = TableToText.from_pretrained(
            self.recipe.model, instruction=INSTRUCTION, num_prompt_examples=EXAMPLES
        )
        generator.policy.set_decoding(max_new_tokens=96, num_beams=1)
        generator.use_examples(self.described)
        return generator

    def prompted(self, writer: ChatGenerator) -> Callable[[], Results]:
        """Ask as a user would: with an instruction, and three of their descriptions as they are."""
        shown = [{"role": "system", "content": f"{INSTRUCTION} State its facts, and add nothing."}]
        for row in self.described[:EXAMPLES]:
            shown += [{"role": "user", "content": facts_in_lines(row.table)}]
            shown += [{"role": "assistant", "content": row.references[0]}]
        asked = [[*shown, {"role": "user", "content": facts_in_lines(row.table)}] for row in self.rows]
        batches = chunked((Request(conversation, seed, 160) for seed, conversation in enumerate(asked)), 50)
        return lambda: [
            {"text": reply.text, "problems": ["cut_off"] * reply.cut_off}
            for batch in batches
            for reply in writer.chat.answer(batch, 1)
        ]


def figures(examples: list[Example], results: Results, judges: list[Judge]) -> dict[str, Any]:
    cases = [Case(e.table, r["text"], "cut_off" in r["problems"]) for e, r in zip(examples, results, strict=True)]
    judged, witnessed = (judge.check(cases) for judge in judges)
    for result, check in zip(results, judged, strict=True):
        result.setdefault("verdict", check.verdict)
    of_ready = [
        other.verdict == "ready" for own, other in zip(results, witnessed, strict=True) if own["verdict"] == "ready"
    ]
    repairs = [" ".join(result.get("repairs", [])) for result in results]
    return {
        "rows": len(cases),
        "ready": len(of_ready) / len(cases),
        "complete": fmean(not each.missing for each in judged),
        "witness_ready": fmean(each.verdict == "ready" for each in witnessed),
        "witness_complete": fmean(not each.missing for each in witnessed),
        "witness_agrees": fmean(of_ready) if of_ready else None,
        "with_a_plain_sentence": fmean("added a plain" in each for each in repairs),
        "sameness": Catalogue((case.table, case.text) for case in cases).sameness(),
    }


def main() -> None:
    small = ["fine-tuning", "IRL", "choosing", "repairing"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data")
    parser.add_argument("name")
    choices = ["prompting", "the writer's first draft", "the writer", *small, "the recipe"]
    parser.add_argument("--steps", nargs="+", choices=choices, default=["prompting", "the recipe"])
    parser.add_argument("--rows", type=int, help="use only so many")
    args = parser.parse_args()
    prepare_process()
    steps, path = Steps(args.run, args.data, args.rows), HERE / "results" / f"{args.name}.json"
    results = (read_json(path) if path.exists() else {"steps": {}}) | {"witness": WITNESS}
    for step in args.steps:
        work, began = steps.prepared(step), time.monotonic()
        written = work()
        facts = {"commit": commit_of(steps.recipe.path), "seconds": round(time.monotonic() - began, 1)}
        results["steps"][step] = figures(steps.rows, written, steps.judges) | facts
        lines = (result | {"table": row.table} for row, result in zip(steps.rows, written, strict=True))
        write_text(args.run / f"{args.name} {step}.jsonl", json_lines(lines))
        write_json(path, results)
        print(step, results["steps"][step], flush=True)


if __name__ == "__main__":
    main()
