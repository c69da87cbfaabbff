# A pointer-generator for WikiPerson that is to repeat itself less than pointer_irl. Its settings are not tuned, and it
# has no results. `control` goes on with maximum likelihood, for comparison.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/wikiperson/pointer_best
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent, omissions]
  decoders: {plain: {no_repeat_ngram_size: 0}}
  compare: {irl: [control]}

seed: 0
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 128
generation_kwargs: {no_repeat_ngram_size: 3}

stages:
  mle: &mle {num_train_epochs: 24, learning_rate: 2e-3, max_grad_norm: 10, eval_steps: 208}
  control: {<<: *mle, stage: mle, num_train_epochs: 80, learning_rate: 1e-3, lr_scheduler_type: linear}
  irl:
    from: mle
    reward_funcs: [recall, repetition, bleu]
    weight_learner: shortfall
    weight_learning_rate: 0.3
    weight_updates_per_round: 1
    num_weight_samples: 96
    epochs_per_round: 1
    num_train_epochs: 14
    eval_steps: 52
    learning_rate: 1e-3
    lr_scheduler_type: linear
    temperature: 0.7
