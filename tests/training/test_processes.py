"""Two real processes over gloo, against one."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from helpers import ROOT, python

from irltt import IRLConfig
from irltt.errors import InputError
from irltt.runtime.checkpoints import checkpoints_in, is_whole

CASES = ["mle", "rl", "irl", "conditional", "irl_t5"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    one, two, script = (
        tmp_path_factory.mktemp("one"),
        tmp_path_factory.mktemp("two"),
        Path(__file__).with_name("two_process_user.py"),
    )
    python(script, one)
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2]
    out = python(*launch, script, two).stdout
    ranks = [torch.load(two / f"rank{rank}.pt") for rank in range(2)]
    return SimpleNamespace(alone=torch.load(one / "rank0.pt"), ranks=ranks, folder=two, out=out)


@pytest.mark.parametrize("case", CASES)
def test_both_processes_end_where_one_alone_does(runs, case):
    alone, first, second = runs.alone[case], runs.ranks[0][case], runs.ranks[1][case]
    assert first["weights"] == second["weights"] == pytest.approx(alone["weights"])
    assert torch.equal(first["parameters"], second["parameters"])
    torch.testing.assert_close(first["parameters"], alone["parameters"], atol=1e-5, rtol=1e-4)
    for key, values in alone["scores"].items():
        assert first["scores"][key] == second["scores"][key] == pytest.approx(values, abs=1e-4)


def test_the_processes_share_the_experts_and_the_samples(runs):
    calls = [rank["irl"]["calls"] for rank in runs.ranks]
    experts = [[table for table, _, is_expert in own if is_expert] for own in calls]
    assert [len(own) for own in experts] == [4, 4]
    assert not set(experts[0]) & set(experts[1])
    assert set(calls[0]) | set(calls[1]) >= set(runs.alone["irl"]["calls"])
    # Only the table of the last step, which the idle process repeats with a weight of 0.
    assert len({table for table, _, _ in set(calls[0]) & set(calls[1])}) == 1


def test_one_process_writes_a_recipes_results(runs):
    assert [rank["recipe"] for rank in runs.ranks] == [0, 0]
    assert runs.out.count("Learned reward weights") == 3  # once for each recipe
    assert list(json.loads((runs.folder / "recipe/results.json").read_text())["stages"]) == ["mle", "irl"]
    assert len((runs.folder / "recipe/stages/irl/test_predictions.jsonl").read_text().splitlines()) == 4


def test_generation_is_shared_and_comes_out_in_order(runs):
    assert [rank["described"] for rank in runs.ranks] == [["town-0", "town-1", "town-4"], ["town-2", "town-3"]]
    files = [runs.folder / name for name in ("generated.jsonl", "irl/validation_predictions.jsonl")]
    generated, validated = ([json.loads(line)["text"] for line in path.read_text().splitlines()] for path in files)
    assert generated == validated


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_machine_with_its_own_disk_has_a_copy_of_the_run_and_keeps_its_own_files(runs):
    assert [rank["apart"] for rank in runs.ranks] == [[0, 0, 0]] * 2
    first, second = (files_in(runs.folder / f"disk{rank}/run") for rank in range(2))
    assert second == first | {"notes.txt": b"1"}
    assert "notes.txt" not in first
    checkpoints = checkpoints_in(runs.folder / "disk1/run/stages/mle")
    assert [(path.name, is_whole(path)) for path in checkpoints] == [("checkpoint-3", True), ("checkpoint-2", True)]


def test_machines_with_their_own_disks_share_generation(runs):
    assert [rank["described apart"] for rank in runs.ranks] == [rank["described"] for rank in runs.ranks]
    assert (runs.folder / "disk0/generated.jsonl").read_text() == (runs.folder / "generated.jsonl").read_text()
    assert not list(runs.folder.glob("disk?/.*.work"))


def test_a_copy_never_replaces_another_run(runs):
    assert all("process 1 has files there that are no copy" in rank["taken"] for rank in runs.ranks)
    assert (runs.folder / "disk1/taken/model.safetensors").read_text() == "the only copy"


def test_a_copy_that_was_edited_is_not_replaced(runs):
    assert all("process 1 has changes in its copy of README.md" in rank["edited"] for rank in runs.ranks)
    assert (runs.folder / "disk1/edited/README.md").read_text() == "my own words"


def test_processes_with_unlike_data_are_refused(runs):
    assert all("processes 0 and 1 differ in the training data" in rank["unlike"] for rank in runs.ranks)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads the names of threads from /proc")
def test_the_command_ends_gloos_threads_before_python_ends(runs):
    for at_work, at_exit in (rank["gloo_threads"] for rank in runs.ranks):
        assert at_work > at_exit == 0


def test_fsdp_and_deepspeed_are_refused_by_name(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="FSDP is not supported.*LearnedReward"):
        IRLConfig(tmp_path, fsdp=True)
    monkeypatch.setenv("ACCELERATE_USE_DEEPSPEED", "true")
    with pytest.raises(InputError, match="DeepSpeed is not supported"):
        IRLConfig(tmp_path)


def test_the_launch_files_parse():
    folder = ROOT / "recipes/accelerate"
    assert [load_config_from_file(str(path)).num_machines for path in sorted(folder.glob("*.yaml"))] == [1, 2]
    assert subprocess.run(["bash", "-n", folder / "train.slurm"]).returncode == 0
