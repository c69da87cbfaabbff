"""Run a few-shot recipe beside its rivals: python recipes/few_shot.py webnlg DATA_DIR --seed 0

The rivals are further stages of the recipe, so they share its tables and its warm start, and a second call goes on from
the stages that are done. ViGGO's stage `mle` is the rival `fine_tuned` already.
"""

import argparse
from pathlib import Path
from typing import Any

from irltt.cli.process import prepare_process
from irltt.pretrained.saved import RESULTS_FILE
from irltt.recipe.run import run_recipe
from irltt.recipe.schema import generator_recipe, load_document
from irltt.recipe.splits import load_splits
from irltt.storage.files import read_json, write_json

RECIPES = Path(__file__).parent
RIVALS = ("fine_tuned", "equal", "self_trained")
# Three times as many steps, or no dropout, did no better on WebNLG's development tables.
FINE_TUNING = {"stage": "mle", "from": "model", "model_init_kwargs": {}, "learning_rate": 1e-3}
FINE_TUNING |= {"num_train_epochs": 12, "per_device_train_batch_size": 16}
CHEAPER = 1.2  # a step that trains on one sample of each table is so much quicker


def rivals_of(irl: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """At a rate of 0 the default learner keeps its start, which is equal weights on standardised rewards."""
    equal = irl | {"stage": "irl", "from": "mle", "weight_learning_rate": 0}
    best = {"advantage": "best_sample", "learning_rate": 5e-4, "max_steps": round(CHEAPER * irl["max_steps"])}
    return {"fine_tuned": FINE_TUNING, "equal": equal, "self_trained": equal | best}


def with_rivals(document: dict[str, Any], names: list[str]) -> dict[str, Any]:
    rivals = rivals_of(document["stages"]["irl"])
    scoring = document["scoring"] | {"compare": {"irl": ["mle", *names]}}
    return document | {"stages": document["stages"] | {name: rivals[name] for name in names}, "scoring": scoring}


def with_more_labels(document: dict[str, Any], pairs: int) -> dict[str, Any]:
    stage = FINE_TUNING | {"num_train_epochs": 3, "learning_rate": 2e-3, "warmup_steps": 10}
    data = document["data"] | {"max_train": pairs, "max_described": pairs}
    return document | {"data": data, "stages": {"fine_tuned": stage}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set", choices=["webnlg", "viggo"])
    parser.add_argument("data_dir")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=RIVALS)
    parser.add_argument("--pairs", type=int, help="only fine-tune, on up to this many described tables")
    args = parser.parse_args()
    prepare_process()
    name = f"few_shot_{args.seed}" + f"_with_{args.pairs}" * bool(args.pairs)
    overrides = {"data_dir": args.data_dir, "seed": args.seed, "output_dir": f"runs/{args.data_set}/{name}"}
    _, path, document = load_document(str(RECIPES / args.data_set / "few_shot.yaml"), overrides)
    document = with_more_labels(document, args.pairs) if args.pairs else with_rivals(document, list(args.rivals))
    recipe = generator_recipe(path, document)
    run_recipe(recipe, load_splits(recipe))
    write_json(RECIPES / args.data_set / "results" / f"{name}.json", read_json(recipe.output_dir / RESULTS_FILE))


if __name__ == "__main__":
    main()
