# The margin study of the paper's appendix B, on a short run with the paper's search and no label bonus.
task: multilabel
output_dir: runs/structured/bibtex_margins
data: {train: bibtex-train.arff, validation: 0.2, test: bibtex-test.arff}

seed: 0
per_device_train_batch_size: 100
num_train_epochs: 12
eval_steps: 156
learning_rate: 2e-3

stages:
  margin_001: {reward_margin: 0.001}
  margin_002: {from: model, reward_margin: 0.002}
  margin_01: {from: model, reward_margin: 0.01}
