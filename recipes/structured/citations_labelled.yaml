# The fields of citations, from 300 labelled ones, with the accuracy as the reward.
task: tagging
output_dir: runs/structured/citations_labelled
data: {train: train.tsv, validation: dev.tsv, test: test.tsv}

seed: 0
per_device_train_batch_size: 16
num_train_epochs: 20
eval_steps: 76
learning_rate: 1e-2
inference_steps: 5
inference_noise: 0.3
soft_prediction: true
use_gold: true
