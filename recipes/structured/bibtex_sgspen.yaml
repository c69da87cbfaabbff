# Multi-label classification on Bibtex, with an example's F1 as the reward.
task: multilabel
output_dir: runs/structured/bibtex_sgspen
data: {train: bibtex-train.arff, validation: 0.2, test: bibtex-test.arff}

seed: 0
model_init_kwargs: {label_bonus: 1.25}
per_device_train_batch_size: 100
num_train_epochs: 24
eval_steps: 156
learning_rate: 2e-3
inference_steps: 5
reward_margin: 1  # more than any gain, so the search spends its budget
accept_small_gains: true
search_budget: 200
