"""Run a shipped recipe, and put what it wrote into this repository.

python recipes/record.py wikiperson/pointer_irl [--card] [--name NAME] --data_dir FOLDER [--KEY VALUE ...]
"""

import argparse
import shutil
import sys
from pathlib import Path

from irltt.cli import main
from irltt.pretrained.saved import RESULTS_FILE
from irltt.storage.files import read_json, write_json

RECIPES = Path(__file__).parent

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run a shipped recipe, and record its results.", allow_abbrev=False)
    parser.add_argument("recipe", type=Path, help="such as wikiperson/pointer_irl")
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--name", help="of the results file (default: the recipe's)")
    parser.add_argument("--card", action="store_true", help="keep the model card too")
    args, overrides = parser.parse_known_args()
    if any(word.startswith(("--dry", "--hub", "--push")) for word in overrides):
        parser.error("the overrides are recorded, so use irltt train for a dry run or a push")
    data_set, name = args.recipe.parent, args.name or args.recipe.name
    run = Path("runs", data_set, name)
    recipe = RECIPES / f"{args.recipe}.yaml"  # of this checkout, whose commit is recorded
    if status := main(["train", str(recipe), "--data_dir", args.data_dir, "--output_dir", str(run), *overrides]):
        sys.exit(status)
    changes = {"overrides": [word for word in overrides if word != "--overwrite"]}
    write_json(RECIPES / data_set / "results" / f"{name}.json", changes | read_json(run / RESULTS_FILE))
    if args.card:
        shutil.copy(run / "README.md", RECIPES.parent / "model_cards" / f"{data_set}_{name}.md")
