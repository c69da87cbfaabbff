"""Run a recipe unbroken, then in processes that each get a signal at a given place, and print the statuses.

The processes are forked from this one, which saves importing torch for each.
"""

import contextlib
import gc
import json
import os
import signal
import sys

from transformers import TrainerCallback

import irltt.recipe.run
from irltt.cli import main

gc.freeze()


def run(words, name, stage, event, step):
    def send(self, args, state, control, **_):
        if (args.stage, state.global_step) == (stage, step):
            os.kill(os.getpid(), getattr(signal, name))

    class Doomed(irltt.recipe.run.IRLTrainer):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs, callbacks=[type("Killer", (TrainerCallback,), {event: send})])

    irltt.recipe.run.IRLTrainer = Doomed
    sys.stdout = sys.stderr
    sys.exit(main(words))


with contextlib.redirect_stdout(sys.stderr):
    statuses = [main(["train", "mine.yaml", "--output_dir", "unbroken"])]
for words, *place in json.loads(sys.argv[1]):
    if not (child := os.fork()):
        run(words, *place)
    statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print(json.dumps(statuses))
