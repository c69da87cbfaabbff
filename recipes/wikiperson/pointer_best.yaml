# A pointer-generator on the paper's benchmark, WikiPerson, sized for two CPU cores.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/wikiperson/pointer_best
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent, omissions]
  decoders: {plain: {no_repeat_ngram_size: 0, length_penalty: 1.0}}
  compare: {irl: [control]}

seed: 0
weight_learner: paper
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 128
generation_kwargs: {no_repeat_ngram_size: 3, length_penalty: 1.5}

stages:
  mle: &mle {num_train_epochs: 32, learning_rate: 2e-3, max_grad_norm: 10, eval_steps: 208}
  # Maximum likelihood for as long as `irl` takes.
  control: {<<: *mle, stage: mle, num_train_epochs: 100, learning_rate: 1e-3, lr_scheduler_type: linear}
  irl:
    from: mle
    reward_funcs: [recall, precision, repetition, placement, bleu]
    # The references omit nothing, but add much that their tables lack. They also score 1 on placement and BLEU, so
    # without floors those two rewards would take all the weight.
    min_reward_weights: {recall: 0.2, precision: 0.08, repetition: 0.1}
    weight_updates_per_round: 1
    num_weight_samples: 128
    epochs_per_round: 4
    num_train_epochs: 16
    eval_steps: 52
    learning_rate: 1e-3
    lr_scheduler_type: linear
    temperature: 0.7
