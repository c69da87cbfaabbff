"""Share work among the processes of a run, and keep other runs out of its folder."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object
from filelock import FileLock, Timeout
from more_itertools import chunked
from torch import distributed
from tqdm.auto import tqdm

from irltt.errors import InputError
from irltt.storage.files import check_writable
from irltt.storage.mirror import Mirror

Item = TypeVar("Item")
Result = TypeVar("Result")

_mirrors: list[Mirror] = []  # of the folders that this run holds


def shared_map(
    work: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    *,
    length: Callable[[Item], int],
    batch_size: int,
    label: str,
    progress: bool,
) -> list[Result]:
    """Run `work` on batches of like length. Each item is done by one process, and all get every result, in order."""
    state = PartialState()
    order = sorted(range(len(items)), key=lambda index: -length(items[index]))
    mine = order[state.process_index :: state.num_processes]
    done: list[tuple[int, Result]] = []
    hidden = not (progress and state.is_main_process)
    with tqdm(total=len(mine), desc=label, unit="table", disable=hidden, leave=False, delay=5, mininterval=2) as bar:
        for batch in chunked(mine, batch_size):
            done += zip(batch, work([items[index] for index in batch]), strict=True)
            bar.update(len(batch))
    results = dict(gather_object(done))
    return [results[index] for index in range(len(items))]


def on_main(work: Callable[..., Result], *arguments: object) -> Result | None:
    """Run `work` in the main process while the others wait. If it meets a user's mistake, all of them stop."""
    state, result, problem = PartialState(), None, None
    state.wait_for_everyone()
    update_copies()
    if state.is_main_process:
        try:
            result = work(*arguments)
        except InputError as error:
            problem = error
    for message in filter(None, gather_object([problem and str(problem)])):
        raise problem or InputError(message)
    update_copies()
    return result


def update_copies() -> None:
    """Bring the run's folder up to date on the machines that have their own disk. All processes must call this."""
    for mirror in _mirrors:
        mirror.update()


def check_alike(fingerprint: Mapping[str, object]) -> None:
    """Refuse to go on if the processes were given different settings or data, as machines with their own files can."""
    for rank, other in enumerate(prints := gather_object([fingerprint])):
        if unlike := sorted(name for name in {*prints[0], *other} if prints[0].get(name) != other.get(name)):
            raise InputError(f"processes 0 and {rank} differ in {', '.join(unlike)}; give every machine the same")


def leave_group() -> None:
    """End gloo's threads before Python ends: one that frees a tensor after that aborts a process whose work is done.

    NCCL's group is left alone, as ending it can wait for a process that has failed.
    """
    if distributed.is_available() and distributed.is_initialized() and distributed.get_backend() == "gloo":
        gc.collect()  # a finished trainer is in a cycle, and its DDP model keeps the threads alive
        distributed.destroy_process_group()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold `folder` for this run. The system frees the lock when the process dies, however it dies.

    While it is held, a machine with a disk of its own keeps a copy of it.
    """
    lock = FileLock(folder / ".lock", blocking=False)

    def acquire() -> None:
        check_writable(folder / ".lock")
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: is in use by another run; wait for it, or choose another output") from None

    on_main(acquire)
    held = len(_mirrors)
    try:
        if not any(folder.resolve().is_relative_to(each.folder.resolve()) for each in _mirrors):
            _mirrors.append(Mirror(folder))
        update_copies()
        yield
    finally:
        del _mirrors[held:]
        lock.release()
