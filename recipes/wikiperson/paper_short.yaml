# The comparison of paper.yaml, sized for two CPU cores: a smaller model, few epochs, four samples a table in place of
# the greedy baseline, and the economy settings for the two rewards that run a model.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/wikiperson/paper_short
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}
scoring:
  metrics: [perplexity]
  compare: {irl_rec_b: [rl_rec_b], irl_rec_b_ppl: [rl_rec_b_ppl], irl_all: [rl_all]}

seed: 0
weight_learner: paper
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 128
num_train_epochs: 6
epochs_per_round: 1
num_weight_samples: 128
eval_steps: 52
learning_rate: 1e-3
lr_scheduler_type: linear
temperature: 0.7
quick_eval: true

stages:
  mle: {num_train_epochs: 32, learning_rate: 2e-3, lr_scheduler_type: constant, max_grad_norm: 10, eval_steps: 208}
  rl_b: {stage: rl, from: mle, reward_funcs: [bleu]}
  rl_rec_b: {stage: rl, from: mle, reward_funcs: [recall, bleu]}
  rl_rec_b_ppl: &three
    stage: rl
    from: mle
    reward_funcs: [recall, bleu, &fluency {perplexity: {model: distilbert/distilgpt2}}]
    reward_shares: {perplexity: 0.0625}
  rl_all: &all
    stage: rl
    from: mle
    reward_funcs:
      - recall
      - reconstruction: {slots: [Name_ID, place of birth, place of death, country of citizenship]}
      - repetition
      - *fluency
      - bleu
    reward_shares: {perplexity: 0.0625, reconstruction: 0.0625}
  irl_rec_b: {stage: irl, from: mle, reward_funcs: [recall, bleu]}
  irl_rec_b_ppl: {<<: *three, stage: irl}
  irl_all: {<<: *all, stage: irl}
  multiplier_rec_b: {stage: irl, from: mle, reward_funcs: [recall, bleu], bleu_multiplier: true}
  multiplier_rec_b_ppl: {<<: *three, stage: irl, bleu_multiplier: true}
