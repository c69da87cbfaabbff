"""Push a run of TRL's. The Hub's client reads its address at import, hence a process of its own."""

import sys

from grpo_user import run

trainer, _ = run(sys.argv[1], "out", max_steps=2, push_to_hub=True, hub_model_id="me/tuned")
trainer.push_to_hub(dataset_name="me/chats")
