"""What a release stored goes on loading."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ROOT, python
from transformers import TrainingArguments

from irltt import IRLConfig

RELEASES = ["bd1a3dc", "9549ec2"]


@pytest.fixture
def stored(request, tmp_path):
    """A copy of the files that a release stored."""
    folder = Path(os.environ.get("IRLTT_RELEASED", ROOT.parent / "shared" / "released")) / request.param
    if not folder.is_dir():
        pytest.skip(f"what {request.param} stored is not in {folder}; set IRLTT_RELEASED")
    return shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
def test_a_released_program_opens_and_resumes_what_it_stored(stored):
    assert json.loads(python("program.py", cwd=stored).stdout) == json.loads((stored / "expected.json").read_text())


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
def test_a_checkpoints_pickled_settings_load(stored):
    args = torch.load(stored / "irl/checkpoint-2/training_args.bin", weights_only=False)
    assert isinstance(args, IRLConfig)
    assert isinstance(args, TrainingArguments)
    assert args.to_dict()["stage"] == "irl"
