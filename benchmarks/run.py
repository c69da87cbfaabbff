"""Time irltt beside its baselines: python benchmarks/run.py [CASE ...] [--json] [--device cuda]

It needs the WikiPerson data, TRL (`pip install -e ".[benchmarks]"`) and an idle machine. See README.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

CASES = {  # the peers, of which the fastest is the baseline, and irltt's side
    "causal_rl_step": ("baselines:trl_rloo", "ours:rl_step"),
    "seq2seq_rl_step": ("baselines:generate_and_forward", "ours:rl_step"),
    "seq2seq_mle": ("baselines:seq2seq_trainer", "ours:mle"),
    "pointer_mle": ("baselines:pointer_step_by_step", "ours:mle"),
    "rewards": ("baselines:one_at_a_time", "ours:rewards"),
    "chat_rl_step": ("baselines:trl_grpo baselines:trl_rloo", "ours:rl_step"),
    "qwen_rl_step": ("baselines:trl_grpo baselines:trl_rloo", "ours:rl_step"),
    "few_shot": ("baselines:batched_generate", "ours:generate"),
    "economy": ("ours:exact_epoch", "ours:economy_epoch"),
    "t5_generate": ("generating:ctranslate2_directly", "generating:job"),
    "judge": ("judging:pipeline", "judging:judge"),
    "judged_rl_step": ("judging:piped_rl_step", "judging:rl_step"),
    "writer": ("writing:batched_generate", "writing:local_writer"),
}
if "IRLTT_GGUF" in os.environ:
    CASES["writer_llama_cpp"] = ("writing:llama_cpp", "writing:local_writer")
WARM_STARTS = {"train_warm_start": {"pointer_mle", "rewards", "economy"}, "train_t5_warm_start": {"judged_rl_step"}}
HERE = Path(__file__).parent


class Side:
    """A process that does one round of work whenever it is its turn."""

    def __init__(self, words: list[str], tuned: bool, cleanup: ExitStack) -> None:
        self.log = cleanup.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log, "text": True}
        command = [sys.executable, "-m", "speed.side", "tuned" if tuned else "stock", *words]
        self.process = cleanup.enter_context(subprocess.Popen(command, cwd=HERE, **pipes))
        self.rounds: list[dict] = []

    def listen(self) -> dict:
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            status = self.process.wait()
            cause = "was killed, perhaps for lack of memory" if status == -9 else f"failed with status {status}"
            sys.exit(f"{self.log.read()[-3000:]}\n{' '.join(self.process.args)} {cause}")
        return json.loads(line)

    def take_turn(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.rounds.append(self.listen())

    def figures(self) -> dict:
        timed = self.rounds[1:]
        return {
            "seconds": median(each["seconds"] for each in timed),
            "all_seconds": [round(each["seconds"], 3) for each in timed],
            "generated_tokens": median(each["tokens"] for each in timed),
            "peak_mb": round(timed[-1]["peak_mb"]),
        }


def measure(case: str, args: argparse.Namespace) -> dict:
    """Give the result against the peer that comes closest. They run one after another, since one can need 17 GB."""
    results = {peer.partition(":")[2]: compare(case, peer, args) for peer in CASES[case][0].split()}
    ratios = {peer: result["ratio"] for peer, result in results.items()}
    return results[min(ratios, key=ratios.__getitem__)] | {"ratio_to_each_peer": ratios}


def compare(case: str, peer: str, args: argparse.Namespace) -> dict:
    plan = {"baseline": (peer, peer.startswith("ours")), "irltt": (CASES[case][1], not args.stock_allocator)}
    rest = [args.device, str(args.rounds + 1), *([str(args.model.resolve())] if args.model else [])]
    with ExitStack() as cleanup:
        sides = {name: Side([case, function, *rest], tuned, cleanup) for name, (function, tuned) in plan.items()}
        for side in sides.values():
            side.listen()
        rates = []
        for _ in range(args.rounds + 1):
            for side in sides.values():
                rates.append(product_rate(args.device, half=args.device != "cpu" and case not in ("rewards", "judge")))
                side.take_turn()
    rate = median(rates)
    figures = {name: side.figures() for name, side in sides.items()}
    seconds = {name: own["seconds"] for name, own in figures.items()}
    warm_up = sides["irltt"].rounds[0]  # the round whose arithmetic was counted; its samples may be longer or shorter
    operations = warm_up["operations"] * (figures["irltt"]["generated_tokens"] or 1) / (warm_up["tokens"] or 1)
    return {
        "ratio": seconds["baseline"] / seconds["irltt"],
        "share_of_product_rate": operations / seconds["irltt"] / rate,
        "product_rate_gflops": rate / 1e9,
        **figures,
    }


def product_rate(device: str, half: bool) -> float:
    """Operations a second in a large matrix product, at the precision of the cases."""
    import torch

    size, dtype = 2048 if device == "cpu" else 8192, torch.bfloat16 if half else torch.float32
    matrix, times = torch.randn(size, size, device=device, dtype=dtype), []
    result = torch.empty_like(matrix)
    for _ in range(3):
        start = time.perf_counter()
        torch.mm(matrix, matrix, out=result)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / median(times)


def row(case: str, result: dict) -> str:
    def pair(name: str, form: str) -> str:
        return " / ".join(format(result[side][name], form) for side in ("baseline", "irltt"))

    pairs = [pair("seconds", ".2f"), pair("generated_tokens", ".0f"), pair("peak_mb", "d")]
    share = f"{result['share_of_product_rate']:.0%} of {result['product_rate_gflops']:.0f}"
    return f"| `{case}` | {result['ratio']:.2f} | {' | '.join([*pairs, share])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time irltt beside its baselines.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="cuda trains in bf16")
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds, after one to warm up (default: 3)")
    parser.add_argument("--model", type=Path, help="a folder with a model to take the place of the case's own")
    parser.add_argument("--stock-allocator", action="store_true", help="run irltt as a Python program does")
    args = parser.parse_args()
    if set(args.cases) - CASES.keys() or args.rounds < 1:
        parser.error(f"the cases are {', '.join(CASES)}, and --rounds is at least 1")

    for function in (name for name, users in WARM_STARTS.items() if users.intersection(args.cases or CASES)):
        program = f"from speed import workloads; workloads.{function}()"
        subprocess.run([sys.executable, "-c", program], cwd=HERE, stdout=sys.stderr, check=True)
    results, table = {}, sys.stderr if args.json else sys.stdout
    print("A pair of figures is baseline / irltt.\n", file=table)
    print("| case | ratio | seconds | generated tokens | peak MB | share of GFLOP/s |", file=table)
    print("|---" * 6 + "|", file=table, flush=True)
    for case in args.cases or CASES:
        results[case] = measure(case, args)
        print(row(case, results[case]), file=table, flush=True)
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
