"""How `irltt train` grows with its data, and how well `--dry-run` foresees it: python benchmarks/growth.py

An epoch of maximum likelihood and one of IRL, for a pointer-generator on WebNLG.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scale import run
from speed.workloads import DATA

SIZES = (300, 3000)
RECIPE = {
    "model": "pointer-generator",
    "model_init_kwargs": {"hidden_size": 128},
    "data": {"train": "train", "validation": "dev", "max_validation": 64},
    "per_device_train_batch_size": 32,
    "per_device_eval_batch_size": 64,
    "max_completion_length": 64,
    "num_train_epochs": 1,
    "stages": {"mle": {}, "irl": {}},
}

if __name__ == "__main__":
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            data = {"data_dir": str(DATA / "webnlg2017"), "data": RECIPE["data"] | {"max_train": size}}
            Path(folder, "recipe.yaml").write_text(json.dumps(RECIPE | data))
            print(f"\n{size:,} tables", flush=True)
            subprocess.run([sys.executable, "-m", "irltt", "train", "recipe.yaml", "--dry-run"], cwd=folder, check=True)
            seconds, megabytes = run("train recipe.yaml --output_dir run", folder)
            stages = json.loads(Path(folder, "run/results.json").read_text())["stages"]
            disk = sum(path.stat().st_size for path in Path(folder, "run").rglob("*") if path.is_file())
            each = ", ".join(f"{name} {stage['seconds']} s" for name, stage in stages.items())
            print(f"Measured: {seconds:.0f} s ({each}), {megabytes:.0f} MB, {disk / 1e6:.0f} MB on disk")
