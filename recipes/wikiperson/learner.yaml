# Does one IRL run match the best of six fixed weightings, and do its weights end alike from different starts?
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/wikiperson/learner
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent]
  compare:
    irl: [uniform, on_parent, on_recall, on_precision, on_repetition, on_recall_and_repetition, paper]
    irl_seed_1: [uniform_seed_1]
    irl_seed_2: [uniform_seed_2]

seed: 0
weight_learner: paper
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 128
reward_funcs: [parent, recall, precision, repetition]
num_train_epochs: 5
eval_steps: 1000  # only the last model is scored, so that it is the one that the last weights trained
learning_rate: 1e-3
lr_scheduler_type: linear
temperature: 0.7
steps_per_round: 11
weight_updates_per_round: 1
num_weight_samples: 96

stages:
  mle: {num_train_epochs: 16, learning_rate: 2e-3, lr_scheduler_type: constant, max_grad_norm: 10}
  uniform: &fixed {stage: rl, from: mle}
  irl: &learned
    from: mle
    stage: irl
    weight_learner: shortfall
    weight_learning_rate: 0.25
    steps_per_round: 8
    reward_weights: &even {parent: 0.25, recall: 0.25, precision: 0.25, repetition: 0.25}
  irl_skewed: {<<: *learned, reward_weights: &skewed {parent: 0.05, recall: 0.05, precision: 0.85, repetition: 0.05}}
  on_parent: {<<: *fixed, reward_weights: {parent: 0.55, recall: 0.15, precision: 0.15, repetition: 0.15}}
  on_recall: {<<: *fixed, reward_weights: {parent: 0.15, recall: 0.55, precision: 0.15, repetition: 0.15}}
  on_precision: {<<: *fixed, reward_weights: {parent: 0.15, recall: 0.15, precision: 0.55, repetition: 0.15}}
  on_repetition: {<<: *fixed, reward_weights: {parent: 0.15, recall: 0.15, precision: 0.15, repetition: 0.55}}
  on_recall_and_repetition: {<<: *fixed, reward_weights: {parent: 0.1, recall: 0.4, precision: 0.1, repetition: 0.4}}
  uniform_seed_1: {<<: *fixed, seed: 1}
  irl_seed_1: {<<: *learned, seed: 1}
  uniform_seed_2: {<<: *fixed, seed: 2}
  irl_seed_2: {<<: *learned, seed: 2}
  paper: {from: mle, stage: irl, weight_updates_per_round: 2, reward_weights: *even}
  paper_skewed: {from: mle, stage: irl, weight_updates_per_round: 2, reward_weights: *skewed}
