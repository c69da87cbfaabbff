# The paper's Table 2 on WebNLG: train on one category with the rewards that need no reference, and test on another.
# Choose the pair with --data.train_category and --data.test_category, and give each pair its own --output_dir.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/webnlg/domain_adaptation
data: {train: train, validation: dev, test: test, train_category: Monument, test_category: Building, max_validation: 24}
scoring: {compare: {irl: [rl]}}

seed: 0
protocol: webnlg
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 80
reward_funcs: [recall, reconstruction, repetition, {perplexity: {model: distilbert/distilgpt2}}]
reward_shares: {perplexity: 0.125, reconstruction: 0.125}
num_train_epochs: 4
quick_eval: true
eval_steps: 1000  # only the last model is scored: the two reward models make validation costly
learning_rate: 3e-4
temperature: 0.7

stages:
  mle: {num_train_epochs: 12, learning_rate: 2e-3, max_grad_norm: 10, eval_steps: 200}
  rl: {}
  irl:
    from: mle
    reward_targets: {recall: 0.99}
