"""Learn the weights inside one of TRL's trainers, and write down what this process saw."""

import json
import os
import sys
from pathlib import Path

import trl
from chatting import chats, length, spaces

from irltt import LearnedReward
from irltt.processes import leave_group


def run(model, folder, kind="GRPO", resume=None, rewards=(length, spaces), **settings):
    """Three prompts of four samples in a step, so that two processes split the second prompt between them."""
    reward = LearnedReward(list(rewards), demonstration_column="ideal", num_weight_samples=6)
    size = 12 // int(os.environ.get("WORLD_SIZE", 1))
    settings = {"max_steps": 4, "num_generations": 4, "max_completion_length": 6, "logging_steps": 1, **settings}
    settings |= {"per_device_train_batch_size": size, "use_cpu": True, "bf16": False, "disable_tqdm": True}
    args = getattr(trl, f"{kind}Config")(folder, save_steps=2, learning_rate=1e-2, **settings)
    trainer = getattr(trl, f"{kind}Trainer")(model, reward, args, chats(9, "ideal"), chats(4, "ideal"))
    trainer.train(resume)
    return trainer, reward


if __name__ == "__main__":
    folder, calls = Path(sys.argv[2]), []

    def spy(prompts, completions, ideal, level, **kwargs):
        if completions != ideal:
            calls.append({"prompts": prompts, "completions": completions, "ideal": ideal, "level": level})
        return length(completions)

    weights = run(sys.argv[1], folder, rewards=[{"length": spy}, spaces])[1].weights
    (folder / f"rank{os.environ['RANK']}.json").write_text(json.dumps({"weights": weights, "calls": calls}))
    leave_group()
