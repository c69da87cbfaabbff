import json
import shutil
import zipfile

from helpers import ROOT, python


def test_the_wheel_is_whole_and_runs_the_quickstart_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "out", "build", "*.egg-info", "__pycache__")
    )
    python("-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        files = {path.relative_to(source).as_posix() for path in (source / "irltt").rglob("*.*")}
        assert files <= set(wheel.namelist())

    shorter = ["--data.synthetic", "40", "--max_steps", "1"]
    out = python("-m", "irltt", "train", "quickstart", *shorter, cwd=site).stdout
    assert "synthetic" in out
    assert (site / "runs/quickstart/report.html").is_file()
    assert "Learned reward weights (irl)" in out
    assert list(json.loads((site / "runs/quickstart/results.json").read_text())["stages"]) == ["mle", "irl"]
