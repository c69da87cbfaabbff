"""Train every stage, alone or under a launcher, and write down what this process saw."""

import atexit
import os
import sys
from dataclasses import replace
from pathlib import Path

import torch
from helpers import flat, logged, tiny_policy, towns, train

from irltt.cli import main
from irltt.errors import InputError
from irltt.generation import bulk
from irltt.tables.feedback import choice

folder, rank, processes = Path(sys.argv[1]), os.environ.get("RANK", "0"), int(os.environ.get("WORLD_SIZE", 1))
data, held_out, report = towns(9), towns(5, seed=1), {}
data[2].references = []
judged = [replace(e, feedback=choice(e.references, [f"{e.id} is a town."])) for e in data]


def spy(completions, completion_ids, references, id, log_metric):
    log_metric(f"only_on_rank_{rank}", 1)
    calls.extend((table, text, text in given) for table, text, given in zip(id, completions, references, strict=True))
    return [sum(ids) % 7 / 7 for ids in completion_ids]


def gloo_threads():
    return sum("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))


@atexit.register
def save():
    """Registered before the command's own handler, so it runs after it."""
    report["gloo_threads"].append(gloo_threads())
    torch.save(report, folder / f"rank{rank}.pt")


def policy(kind):
    """Without dropout, whose draws differ between processes."""
    made = tiny_policy(kind, **{"t5": {"dropout_rate": 0.0}}.get(kind, {}))
    for module in made.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return made


# Nine tables in steps of four: in the last step, one process has nothing to do.
shared = {"data": data, "held_out": held_out, "num_train_epochs": 1, "max_completion_length": 10, "steps_per_round": 2}
shared |= {"optim": "sgd", "learning_rate": 0.1, "rewards": ["recall", "bleu", spy], "per_device_eval_batch_size": 2}
shared |= {"per_device_train_batch_size": 2 // processes, "gradient_accumulation_steps": 2}
cases = {
    "mle": ("t5", {"stage": "mle"}),
    "rl": ("gpt2", {"stage": "rl", "advantage": "greedy_baseline", "extra": {"peft_config": {"r": 2}}, "kl_coef": 0.1}),
    "irl": ("pointer", {"weight_learner": "paper"}),
    "conditional": ("gpt2", {"reward_targets": {"spy": 0.9}}),
    "irl_t5": ("t5", {"activation_checkpointing": True, "data": judged}),
}
for name, (kind, settings) in cases.items():
    calls = []
    trainer = train(policy(kind), folder / name, **shared | settings)
    report[name] = {
        "parameters": flat(trainer.model.parameters()),
        "weights": trainer.reward_weights,
        "scores": {key: logged(trainer, key) for key in ("eval_recall", "eval_loss", "eval_spy", "reward", "loss")},
        "calls": calls,
    }
del trainer
report["recipe"] = main(
    ["train", "quickstart", "--data.synthetic=30", "--data.test=0.14", "--max_steps=2", f"--output_dir={folder}/recipe"]
)
bulk.WINDOW = 2
described, describe = [], bulk.Job._describe
bulk.Job._describe = lambda self, window: described.extend(entry.id for entry in window) or describe(self, window)
tables = folder / "irl/validation_predictions.jsonl"
main(["generate", str(folder / "irl"), str(tables), "--output", str(folder / "generated.jsonl")])
report["described"] = list(described)


def refusal(work):
    try:
        work()
    except InputError as error:
        return str(error)


if processes > 1:  # with a working folder each, the same relative path stands for two disks
    (disk := folder / f"disk{rank}").mkdir()
    os.chdir(disk)
    recipe = ["train", "quickstart", "--data.synthetic=30", "--data.test=0.14", "--output_dir=run", "--save_steps=1"]
    recipe += ["--stages.mle.max_steps=4", "--stages.irl.max_steps=2"]
    report["apart"] = [main(recipe)]
    (disk / "run/notes.txt").write_text(rank) if rank == "1" else None
    report["apart"].append(main([*recipe, "--stages.mle.max_steps=3", "--overwrite"]))
    described = []
    report["apart"].append(main(["generate", str(folder / "irl"), str(tables), "--output", "generated.jsonl"]))
    report["described apart"] = described
    train("pointer", "edited", stage="mle", max_steps=1)
    (disk / "edited/README.md").write_text("my own words") if rank == "1" else None
    report["edited"] = refusal(lambda: train("pointer", "edited", stage="mle", max_steps=1))
    (disk / "taken").mkdir()
    (disk / "taken/model.safetensors").write_text("the only copy") if rank == "1" else None
    report["taken"] = refusal(lambda: train("pointer", "taken", stage="mle", max_steps=1))
    report["unlike"] = refusal(lambda: train("pointer", "unlike", stage="mle", data=towns(8 + int(rank))))
report["gloo_threads"] = [gloo_threads()]
