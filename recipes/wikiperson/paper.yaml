# Tables 1 and 5 of Ghosh et al. (2021), with the paper's settings. It needs the paper's three files, and is meant for
# a GPU; try --dry-run first. README.md says where it still differs from the authors' code.
model: pointer-generator
output_dir: runs/wikiperson/paper
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
scoring: {metrics: [perplexity]}

seed: 0
weight_learner: paper
epochs_per_round: 5
learning_rate: 1e-3
max_grad_norm: 10
per_device_train_batch_size: 64
per_device_eval_batch_size: 64
max_completion_length: 100
advantage: greedy_baseline
num_generations: 1
importance_weights: per_token

stages:
  mle: {}
  rl_b: {stage: rl, from: mle, reward_funcs: [bleu]}
  rl_rec_b: {stage: rl, from: mle, reward_funcs: &two [&recall {recall: {strict: true}}, bleu]}
  rl_rec_b_ppl: {stage: rl, from: mle, reward_funcs: &three [*recall, bleu, perplexity]}
  rl_all:
    stage: rl
    from: mle
    reward_funcs: &all
      - *recall
      - reconstruction: {slots: [Name_ID, place of birth, place of death, country of citizenship]}
      - repetition
      - perplexity
      - bleu
  irl_rec_b: {stage: irl, from: mle, reward_funcs: *two}
  irl_rec_b_ppl: {stage: irl, from: mle, reward_funcs: *three}
  irl_all: {stage: irl, from: mle, reward_funcs: *all}
  multiplier_rec_b: {stage: irl, from: mle, reward_funcs: *two, bleu_multiplier: true}
  multiplier_rec_b_ppl: {stage: irl, from: mle, reward_funcs: *three, bleu_multiplier: true}
