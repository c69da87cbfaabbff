"""Train and generate on two hosts that share no disk, and lose one of them: `sudo python benchmarks/two_hosts.py`.

A host is a network namespace with its own folder, and the two are joined by one virtual cable. It needs Linux and `ip`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from safetensors.torch import load_file

CONFIG = Path(__file__).resolve().parents[1] / "recipes/accelerate/several_machines.yaml"
HOSTS = [f"irltt{os.getpid()}{name}" for name in "ab"]
ADDRESSES = ["10.0.0.1", "10.0.0.2"]  # within the namespaces, which reach nothing else
# Adam would magnify the rounding of a sum that two processes add up in another order.
RECIPE = """\
model: pointer-generator
model_init_kwargs: {hidden_size: 32, dropout: 0}
output_dir: run
data: {synthetic: 160, validation: 0.1, test: 0.1}
optim: sgd
learning_rate: 0.1
max_completion_length: 24
eval_steps: 8
save_steps: 8
ddp_timeout: 20
stages:
  mle: {max_steps: 24}
  irl: {max_steps: 48, reward_funcs: [recall, precision, bleu], steps_per_round: 12, weight_updates_per_round: 1}
"""
TRAIN = ["train", "recipe.yaml", "--per_device_train_batch_size"]
GENERATE = ["generate", "run", "rows.jsonl", "--output", "texts.jsonl"]
LOST = "another process of this run has stopped or cannot be reached"


def ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


@contextmanager
def network() -> Iterator[None]:
    try:
        for host in HOSTS:
            ip("netns", "add", host)
        ip("-n", HOSTS[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", HOSTS[1])
        for host, address in zip(HOSTS, ADDRESSES, strict=True):
            ip("-n", host, "address", "add", f"{address}/24", "dev", "cable")
            ip("-n", host, "link", "set", "cable", "up")
            ip("-n", host, "link", "set", "lo", "up")
        yield
    finally:
        for process in psutil.Process().children(recursive=True):
            process.kill()
        for host in HOSTS:
            subprocess.run(["ip", "netns", "delete", host])


def disks_in(folder: Path, count: int) -> list[Path]:
    rows = [{"name": f"Town {number}", "population": str(100 + number)} for number in range(300)]
    for disk in (disks := [folder / str(number) for number in range(count)]):
        disk.mkdir(parents=True)
        (disk / "recipe.yaml").write_text(RECIPE)
        (disk / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return disks


def launch(disks: list[Path], *words: object) -> list[subprocess.Popen]:
    """Each host mounts its own folder over that of both, so the same path leads to different files."""
    processes = []
    for rank, (host, disk) in enumerate(zip(HOSTS, disks, strict=True)):
        enter = [
            "ip",
            "netns",
            "exec",
            host,
            "sh",
            "-c",
            'mount --bind "$0" "$0/.." && cd "${0%/*}" && exec "$@"',
            disk,
        ]
        accelerate = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", CONFIG]
        own = [
            "--machine_rank",
            rank,
            "--main_process_ip",
            ADDRESSES[0],
            "--num_processes",
            2,
            "--mixed_precision",
            "no",
        ]
        command = list(map(str, [*enter, *accelerate, *own, "-m", "irltt", *words]))
        with (disk / "log").open("w") as log:
            variables = os.environ | {"GLOO_SOCKET_IFNAME": "cable", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
            processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=variables))
    return processes


def finish(disks: list[Path], *words: object) -> None:
    for process, disk in zip(launch(disks, *words), disks, strict=True):
        if process.wait(300):
            sys.exit(f"A host failed:\n{(disk / 'log').read_text()[-3000:]}")


def lose_a_host(disks: list[Path], victim: int, checkpoint: str, is_silent: bool) -> float:
    """Kill a host once it has a checkpoint, and give the seconds until the other stops. Silence is a pulled cable."""
    processes = launch(disks, *TRAIN, 4)
    while not (disks[1] / "run/stages" / checkpoint / "trainer_state.json").exists():
        if any(process.poll() is not None for process in processes):
            sys.exit(f"A host ended early:\n{(disks[0] / 'log').read_text()[-3000:]}")
        time.sleep(0.02)
    if is_silent:
        ip("-n", HOSTS[victim], "link", "set", "cable", "down")
    for process in [launcher := psutil.Process(processes[victim].pid), *launcher.children(recursive=True)]:
        process.send_signal(signal.SIGKILL)
    began, status, _ = time.monotonic(), processes[1 - victim].wait(90), processes[victim].wait()
    if not status or LOST not in (log := (disks[1 - victim] / "log").read_text()):
        sys.exit(f"The other host did not say what happened:\n{log[-3000:]}" if status else "The other host went on")
    ip("-n", HOSTS[victim], "link", "set", "cable", "up")
    return round(time.monotonic() - began, 1)


def largest_difference(first: Path, second: Path) -> float:
    one, other = (load_file(disk / "run/model.safetensors") for disk in (first, second))
    return max((one[name] - other[name]).abs().max().item() for name in one)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, network():
        [alone], whole, broken = (disks_in(Path(folder, name), n) for name, n in (("one", 1), ("two", 2), ("lost", 2)))
        subprocess.run([sys.executable, "-m", "irltt", *TRAIN, "8"], cwd=alone, check=True, capture_output=True)
        finish(whole, *TRAIN, 4)
        seconds = {
            "the second host is killed": lose_a_host(broken, 1, "mle/checkpoint-8", is_silent=False),
            "the first host goes silent": lose_a_host(broken, 0, "irl/checkpoint-16", is_silent=True),
        }
        finish(broken, *TRAIN, 4)
        finish(whole, *GENERATE)
        subprocess.run([sys.executable, "-m", "irltt", *GENERATE], cwd=broken[0], check=True, capture_output=True)
        differences = {
            "two hosts and one process": largest_difference(whole[0], alone),
            "the two hosts' copies": largest_difference(*whole),
            "the resumed run and the whole one": largest_difference(broken[1], whole[0]),
        }
        is_alike = (whole[0] / "texts.jsonl").read_bytes() == (broken[0] / "texts.jsonl").read_bytes()
    figures = {"largest difference of the weights": differences, "seconds until the other host stops": seconds}
    print(json.dumps(figures | {"two hosts write what one process writes": is_alike}, indent=1))
    sys.exit(not is_alike or max(differences.values()) > 1e-4)


if __name__ == "__main__":
    main()
