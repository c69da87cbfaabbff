"""Run the GPU's tests and the benchmark there, and write one result file: make gpu-check [CASES="CASE ..."]"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import torch

from irltt.storage.files import write_json

HERE = Path(__file__).parent


def run_tests() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "tests/gpu", "--numprocesses=4", f"--junitxml={report}"]
        subprocess.run(command, cwd=HERE.parent)
        cases = list(ElementTree.parse(report).iter("testcase"))
    outcomes = {case.get("name"): next((part.tag for part in case), "passed") for case in cases}
    return dict(Counter(outcomes.values())) | {"not_passed": [name for name in outcomes if outcomes[name] != "passed"]}


def run_case(case: str) -> dict:
    """Each case has a process of its own, so that one which fails costs no other its result."""
    command = [sys.executable, HERE / "run.py", case, "--device", "cuda", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    return {"failed": True} if done.returncode else json.loads(done.stdout)[case]


def main() -> None:
    from run import CASES

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="of the benchmark (default: all)")
    parser.add_argument("--output", type=Path, default=HERE / "results/gpu.json")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU; install a build of torch for yours")
    versions = {name: version(name) for name in ("torch", "transformers", "trl")}
    result = {"gpu": torch.cuda.get_device_name(), "versions": versions, "tests": run_tests(), "cases": {}}
    write_json(args.output, result)
    for case in args.cases or CASES:
        result["cases"][case] = run_case(case)
        write_json(args.output, result)
    print(f"Wrote {args.output}")
    sys.exit(bool(result["tests"]["not_passed"]) or any("failed" in case for case in result["cases"].values()))


if __name__ == "__main__":
    main()
