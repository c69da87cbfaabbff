"""Set up the process for a command that runs a model. A library must not do this, so only commands import it."""

import atexit

from transformers.utils import logging as transformers_logging

from irltt.cli.allocator import tune_allocator
from irltt.processes import leave_group


def prepare_process() -> None:
    """Tune the allocator, hide brief progress bars, and leave the process group at exit."""
    tune_allocator()
    hide_brief_bars()
    atexit.register(leave_group)


def hide_brief_bars() -> None:
    """Delay the progress bars that Transformers draws for every model it reads or writes, however quickly."""
    transformers_logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{"delay": 5, "leave": False, **kwargs}))
