"""One side of a case, in its own process: python -m speed.side tuned|stock CASE FUNCTION DEVICE ROUNDS [MODEL]"""

import pkgutil
import sys
import tempfile

from irltt.cli.allocator import tune_allocator
from speed.turns import Turns
from speed.workloads import WORKLOADS, training_settings

if __name__ == "__main__":
    allocator, case, function, device, rounds, *model = sys.argv[1:]
    if allocator == "tuned":
        tune_allocator()
    work, turns = WORKLOADS[case], Turns(device, int(rounds))
    work.model = model[0] if model else work.model
    with tempfile.TemporaryDirectory() as folder:
        pkgutil.resolve_name(f"speed.{function}")(work, turns, training_settings(device, turns.rounds, folder))
