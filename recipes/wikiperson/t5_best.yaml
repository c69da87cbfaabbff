# t5-small for WikiPerson, sized for about an hour on two CPU cores. NOT RUN: it has no results, and nothing in it is tuned.
model: google-t5/t5-small
output_dir: runs/wikiperson/t5_best
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent, omissions]
  compare: {irl: [control]}

seed: 0
per_device_train_batch_size: 8
per_device_eval_batch_size: 24
max_completion_length: 192
lr_scheduler_type: linear
save_steps: 26
quick_eval: true

stages:
  mle: {num_train_epochs: 4, learning_rate: 2e-3, warmup_steps: 5, eval_steps: 208}
  # Maximum likelihood for about as long as `irl` takes.
  control: {stage: mle, num_train_epochs: 4, learning_rate: 5e-4, eval_steps: 104}
  irl:
    from: mle
    reward_funcs: [recall, precision, repetition, placement, bleu]
    min_reward_weights: {recall: 0.2, precision: 0.08, repetition: 0.1}
    weight_updates_per_round: 1
    num_weight_samples: 48
    num_train_epochs: 1
    learning_rate: 3e-4
    temperature: 0.7
