"""Push with each kind of trainer. The Hub's client reads its address at import, hence a process of its own."""

from helpers import make_trainer
from test_base_trainer import line_fitter

from irltt.structured import MultiLabel, SPENConfig, SPENTrainer

trainers = [
    make_trainer("pointer", "generator", stage="mle"),
    SPENTrainer(MultiLabel(), SPENConfig("energy"), train_dataset=[{"features": [1], "labels": ["red"]}]),
    line_fitter("own"),
]
for trainer in trainers:
    trainer.push_to_hub(private=True, token="hf_given", license="cc0-1.0")
trainers[1].push_to_hub(private=True, token="hf_given", finetuned_from="nothing")
