# Multi-label classification on Bibtex, with an example's F1 as the reward.
task: multilabel
output_dir: runs/structured/bibtex_sgspen
data: {train: bibtex-train.arff, validation: 0.2, test: bibtex-test.arff}

seed: 0
per_device_train_batch_size: 100
num_train_epochs: 30
eval_steps: 195
logging_steps: 30
learning_rate: 2e-3
