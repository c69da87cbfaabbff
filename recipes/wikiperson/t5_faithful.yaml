# t5-small for WikiPerson with texts that keep to the table. The warm start is that of t5_best.
# BLEU is left out: the references say more than their tables, so it pays for padding and for invention.
model: google-t5/t5-small
output_dir: runs/wikiperson/t5_faithful
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent, omissions]
  compare: {irl: [mle]}

seed: 0
per_device_train_batch_size: 8
per_device_eval_batch_size: 24
max_completion_length: 192
lr_scheduler_type: linear
save_steps: 26
eval_steps: 1000  # evaluate seldom, since beam search takes as long as many training steps
quick_eval: true

stages:
  mle: {num_train_epochs: 4, learning_rate: 2e-3, warmup_steps: 5}
  irl:
    reward_funcs: [recall, precision, concision, placement, parent]
    metric_for_best_model: parent
    weight_learner: shortfall
    min_reward_weights: {recall: 0.4, precision: 0.1, concision: 0.2, parent: 0.15}
    weight_updates_per_round: 1
    num_weight_samples: 16
    epochs_per_round: 1
    num_train_epochs: 2
    learning_rate: 2e-4
    warmup_steps: 4
    temperature: 0.7
