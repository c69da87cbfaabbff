# The recommended pointer-generator for E2E, sized for two CPU cores.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/e2e/pointer_best
data: {train: trainset.csv, validation: devset.csv, test: testset_w_refs.csv, aliases: aliases.yaml}
scoring:
  metrics: [omissions]
  compare: {irl: [control]}

seed: 0
protocol: e2e
metric_for_best_model: bleu
per_device_train_batch_size: 64
per_device_eval_batch_size: 128
max_completion_length: 64
lr_scheduler_type: linear

stages:
  mle: {num_train_epochs: 4, learning_rate: 4e-3, max_grad_norm: 10}
  # Maximum likelihood for as long as `irl` takes.
  control: {stage: mle, num_train_epochs: 2, learning_rate: 1e-3, max_grad_norm: 10}
  irl:
    from: mle
    reward_funcs: [recall, precision, repetition, bleu]
    weight_learner: shortfall
    weight_learning_rate: 0.3
    weight_updates_per_round: 1
    num_weight_samples: 128
    per_device_train_batch_size: 32
    num_train_epochs: 2
    steps_per_round: 38
    eval_steps: 76
    learning_rate: 1e-3
