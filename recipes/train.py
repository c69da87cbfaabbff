"""Run a recipe: `python recipes/train.py RECIPE [--key value ...]`, the same as `irltt train`."""

import sys

from irltt.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
