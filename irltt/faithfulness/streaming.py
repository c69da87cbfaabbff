"""Check any number of texts without a judge, in their order, on several cores and in bounded memory."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, islice
from typing import Any

from more_itertools import chunked

from irltt.faithfulness.checks import Case, Check, check_cases

IN_ONE_PROCESS = 2000  # texts; so few take about as long as a process takes to start where it cannot be forked
BATCH_SIZE = 100


def usable_cores() -> int:
    """Count the cores that this process may use. Only Linux can tell them from those of the machine."""
    if multiprocessing.current_process().daemon:  # a worker of the caller's own pool may not start processes
        return 1
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def check_stream(cases: Iterable[Case], processes: int = 1) -> Iterator[Check]:
    """Yield the results of `check_cases`, reading only a few batches ahead of them.

    The first texts are checked here, so a short input starts no process, and forked ones inherit compiled patterns.
    """
    batches = chunked(cases, BATCH_SIZE)
    for batch in islice(batches, IN_ONE_PROCESS // BATCH_SIZE if processes > 1 else None):
        yield from check_cases(batch)
    if first := list(islice(batches, 1)):
        yield from _check_in_pool(chain(first, batches), processes)


def _check_in_pool(batches: Iterator[list[Case]], processes: int) -> Iterator[Check]:
    # The pool's own `map` would read all of the input first.
    with ProcessPoolExecutor(processes, initializer=_follow_parent) as pool:
        futures = (pool.submit(check_cases, batch) for batch in batches)
        pending = deque(islice(futures, 2 * processes))
        while pending:
            pending.extend(islice(futures, 1))
            yield from pending.popleft().result()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does. A pool's worker would outlive a parent that is killed."""

    def end_with_parent() -> None:
        parent: Any = multiprocessing.parent_process()
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
