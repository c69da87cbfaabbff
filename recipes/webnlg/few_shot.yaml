# t5-small from 64 descriptions and 448 tables without one, for WebNLG. few_shot.py in the folder above adds the rivals.
# The seed draws the 64, and no other reference of the training or development data is read.
model: google-t5/t5-small  # flan-t5-small has been tuned on WebNLG
model_init_kwargs: {dropout_rate: 0}
output_dir: runs/webnlg/few_shot
data: {train: train, test: test, max_train: 512, max_described: 64, max_references: 1, max_test: 500, split_seed: seed}
scoring: {metrics: [omissions]}

seed: 0
protocol: webnlg
per_device_train_batch_size: 8
per_device_eval_batch_size: 48
max_completion_length: 100
lr_scheduler_type: linear
save_strategy: "no"
load_best_model_at_end: false
quick_eval: true

stages:
  # A model that knows only the 64 ends its texts too early, and hardly samples a longer one that could be rewarded.
  plain: {stage: mle, plain_texts: 320, num_train_epochs: 1, learning_rate: 1e-3}
  mle: {num_train_epochs: 10, per_device_train_batch_size: 16, learning_rate: 1e-3}
  irl:
    reward_funcs: [recall, concision, fluency]
    max_steps: 56
    learning_rate: 3e-4
    warmup_steps: 3
    num_generations: 6
    temperature: 0.9
    ce_coef: 0.5
    # A weight update takes as long as four steps.
    min_rounds: 3
    weight_updates_per_round: 1
    num_weight_samples: 12
