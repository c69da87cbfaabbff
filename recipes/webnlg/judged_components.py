"""Score the texts of WebNLG 2020 once, for judged.py: python recipes/webnlg/judged_components.py DATA_DIR

DATA_DIR holds webnlg2020.jsonl and webnlg2020_ratings.jsonl. It goes on from the texts that its results file has.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from more_itertools import map_reduce
from transformers import AutoModelForCausalLM, AutoTokenizer

from irltt.cli.process import prepare_process
from irltt.rewards.specs import resolve_rewards
from irltt.storage.files import write_text
from irltt.tables.example import Table
from irltt.tables.linearize import linearize

COMPONENTS = Path(__file__).parent / "results/judged_components.tsv"
BUILT_IN = ["support", "coverage", "recall", "precision", "concision", "repetition"]
NAMES = [*BUILT_IN, "fluency", "worst_words", "words"]
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M"


def judged_tables(folder: Path) -> list[list[dict[str, Any]]]:
    """Each table's texts: a person's first, and then those of the systems, with their ratings."""
    texts, ratings = (
        [json.loads(line) for line in (folder / f"webnlg2020{end}.jsonl").read_bytes().splitlines()]
        for end in ("", "_ratings")
    )
    by_id = {row["id"]: row for row in ratings}
    rows = [row | by_id[row["id"]] | {"text": row["references"][0]} for row in texts]
    return [
        [{"id": f"{number}-person", "table": own[0]["table"], "text": own[0]["human_text"]}, *own]
        for number, own in map_reduce(rows, lambda row: row["table_id"]).items()
    ]


def read_components() -> dict[str, list[float]]:
    lines = COMPONENTS.read_text().splitlines()[1:] if COMPONENTS.exists() else []
    return {id: list(map(float, scores)) for id, *scores in (line.split("\t") for line in lines)}


class Fluency:
    """A text's mean log-probability after its table, and the mean of its three lowest."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
        self.model = AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype="float32")

    @torch.inference_mode()
    def __call__(self, table: Table, text: str) -> list[float]:
        prompt = f"Facts:\n{linearize(table)}\n\nThe same facts as a well-written paragraph:\n"
        before, own = self.tokenizer([prompt, text]).input_ids
        logits = self.model(torch.tensor([before + own[:-1]]), logits_to_keep=len(own)).logits[0]
        log_probs = logits.log_softmax(1)[range(len(own)), own]
        return [log_probs.mean().item(), log_probs.sort().values[:3].mean().item()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    prepare_process()
    rewards, fluency, known = resolve_rewards(BUILT_IN), Fluency(), read_components()
    for rows in (rows for rows in judged_tables(parser.parse_args().data_dir) if rows[0]["id"] not in known):
        table, texts = rows[0]["table"], list(dict.fromkeys(row["text"] for row in rows))
        columns = [reward(completions=texts, tables=[table] * len(texts)) for reward in rewards.values()]
        scores = {
            text: [*own, *fluency(table, text), len(text.split())] for text, *own in zip(texts, *columns, strict=True)
        }
        known |= {row["id"]: scores[row["text"]] for row in rows}
        lines = [["id", *NAMES], *([id, *(f"{score:.4g}" for score in own)] for id, own in known.items())]
        write_text(COMPONENTS, "".join("\t".join(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
