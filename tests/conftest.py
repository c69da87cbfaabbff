import gc
import os
from pathlib import Path

import pytest
import torch
from helpers import ROOT, towns, train

from irltt.cli import main
from irltt.reports.charts import Chart

# The models are tiny, and threads cost them more than they give.
torch.set_num_threads(1)


@pytest.fixture(scope="module", autouse=True)
def _frozen_heap():
    """As in helpers.py, for what the tests so far have imported or cached."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _charts_only_where_they_are_read(request, monkeypatch):
    """Every run ends with a report, whose charts take longer to draw than a tiny model takes to train."""
    if request.path.parent.name not in ("reports", "end_to_end"):
        monkeypatch.setattr(Chart, "svg", lambda _: "<svg></svg>")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("IRLTT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data is not in {folder}; set IRLTT_DATA")
    return folder


@pytest.fixture(scope="session")
def warm_start(tmp_path_factory):
    """A small pointer-generator that writes passable descriptions of the synthetic towns."""
    folder = tmp_path_factory.mktemp("warm_start")
    settings = {"learning_rate": 1e-2, "num_train_epochs": 6, "model_init_kwargs": {"hidden_size": 32}}
    train("pointer-generator", folder, stage="mle", data=towns(96), per_device_train_batch_size=8, **settings)
    return folder


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and give its status, standard output and standard error."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
