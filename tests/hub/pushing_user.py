"""A user's program that pushes in every way. The client reads its address at import, hence a process of its own."""

import json
import logging
import os
from pathlib import Path

from helpers import flat, make_trainer, tiny_policy, towns, train

from irltt import LearnedReward, TableToText
from irltt.cli import main
from irltt.storage.files import json_lines

MARKER = "Zq7markerword"
data, held_out, report = towns(8), towns(2, seed=1), {}
data[0].table[0]["value"] = data[0].id = MARKER
data[0].references = [f"{MARKER} " * 6]
logging.basicConfig(filename="warnings.log", level=logging.WARNING)


def first_is_best(completions, trainer_state):
    return [float(trainer_state.global_step == 1)] * len(completions)


def run(model, name, **settings):
    Path(name).mkdir(exist_ok=True)
    Path(name, "notes.json").write_text(MARKER)
    shared = {"data": data, "held_out": held_out, "rewards": ["recall", "bleu", first_is_best], "num_logged_samples": 8}
    shared |= {"max_steps": 2, "steps_per_round": 1, "eval_steps": 1, "save_steps": 1, "max_completion_length": 8}
    shared |= {"metric_for_best_model": "first_is_best", "hub_token": "hf_secret", "per_device_train_batch_size": 8}
    return make_trainer(model, name, **shared | settings)


def fingerprint(trainer):
    return [flat(trainer.model.parameters()).double().sum().item(), trainer.reward_weights]


train(
    "pointer-generator",
    "mle",
    stage="mle",
    data=data,
    held_out=held_out,
    max_steps=9,
    model_init_kwargs={"hidden_size": 8, "min_count": 2},
)
for strategy in ("end", "every_save", "checkpoint", "all_checkpoints"):
    trainer = run("mle", strategy, push_to_hub=True, hub_strategy=strategy)
    trainer.train()
report["local"] = [TableToText.from_pretrained("end")(held_out), trainer.reward_weights]
report["pulled"] = [(pulled := TableToText.from_pretrained("me/end"))(held_out), pulled.reward_weights]

for name, source in {"unbroken": None, "from_last": "me/checkpoint", "from_all": "me/all_checkpoints"}.items():
    trainer = run("mle", name, max_steps=3)
    trainer.train(source)
    report[name] = [*fingerprint(trainer), Path(name, "checkpoint-3/model.safetensors").read_bytes().hex()]
trainer.push_to_hub(license="cc0-1.0", language="en")

tiny_policy("t5").model.save_pretrained("t5")
tiny_policy("t5").tokenizer.save_pretrained("t5")
run("t5", "merged", push_to_hub=True, merge_adapter=True, extra={"peft_config": {"r": 2}}).train()
shown = {"num_prompt_examples": 1, "push_to_hub": True, "hub_strategy": "checkpoint"}
run("t5", "prompted", **shown).train()
report["with_examples"] = main(["push", "prompted", "me/shared", "--with-examples"])
report["examples"] = [len(TableToText.from_pretrained(name).policy.examples) for name in ("me/prompted", "me/shared")]
run("mle", "refused", push_to_hub=True).train()
report["replaced"] = main(["push", "end", "me/replaced"]) + main(["push", "merged/checkpoint-2", "me/replaced"])
report["retry"] = main(["push", "refused", "me/retried"])

choices = [{"prompt": f"{MARKER} {n}", "chosen": "a b c d", "rejected": f"{MARKER} " * 9} for n in range(6)]
(fitted := LearnedReward(["repetition"]).fit(choices)).push_to_hub("me/reward")
report["reward"] = [fitted.weights, LearnedReward.from_pretrained("me/reward").weights]
fitted.save_pretrained("reward")
report["reward_pushes"] = [main(["push", "reward", name]) for name in ("me/reward", "me/end")]

Path("towns.jsonl").write_text(json_lines(example.to_dict() for example in data))
recipe = [
    "train",
    "quickstart",
    "--data",
    "{train: towns.jsonl, validation: 0.2, test: 0.2}",
    "--max_steps",
    "1",
    "--push_to_hub",
]
report["recipe"] = main([*recipe, "--hub_model_id", "me/recipe"])
report["recipe_refused"] = main([*recipe, "--hub_model_id", "me/refused"])
del os.environ["HF_TOKEN"]
report["no_token"] = main([*recipe, "--output_dir", "no_token"])
Path("report.json").write_text(json.dumps(report))
