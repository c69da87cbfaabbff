# t5-small on the paper's benchmark, WikiPerson, sized for two CPU cores.
model: google-t5/t5-small
output_dir: runs/wikiperson/t5_best
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [parent, omissions]
  decoders: {plain: {no_repeat_ngram_size: 0, length_penalty: 1.0}}
  compare: {irl: [control]}

seed: 0
weight_learner: paper
per_device_train_batch_size: 8
per_device_eval_batch_size: 24
max_completion_length: 192
lr_scheduler_type: linear
save_steps: 26
eval_steps: 1000  # evaluate seldom, since beam search takes as long as many training steps
quick_eval: true

stages:
  mle: {num_train_epochs: 4, learning_rate: 2e-3, warmup_steps: 5}
  # Maximum likelihood for as long as `irl` takes.
  control:
    <<: &decoder {generation_kwargs: {no_repeat_ngram_size: 8, length_penalty: 2.0}}
    stage: mle
    max_steps: 338
    learning_rate: 3e-4
  irl:
    <<: *decoder
    from: mle
    reward_funcs: [recall, precision, repetition, bleu]
    min_reward_weights: {recall: 0.45, precision: 0.1, repetition: 0.2}
    weight_updates_per_round: 1
    num_weight_samples: 16
    num_train_epochs: 1
    learning_rate: 1e-4  # at 5e-4 recall and F1 fall
    warmup_steps: 4
    ce_coef: 0.3
    temperature: 0.7
