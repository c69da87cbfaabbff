# t5-small from 64 descriptions and 448 tables without one, for ViGGO. few_shot.py in the folder above adds the rivals.
# The seed draws the 64, and no other reference of the training or development data is read.
model: google-t5/t5-small
output_dir: runs/viggo/few_shot
data: {train: train.jsonl, test: test.jsonl, max_train: 512, max_described: 64, max_references: 1, split_seed: seed}
scoring: {metrics: [omissions]}

seed: 0
protocol: e2e
per_device_train_batch_size: 8
per_device_eval_batch_size: 48
max_completion_length: 112
lr_scheduler_type: linear
save_strategy: "no"
load_best_model_at_end: false
quick_eval: true

stages:
  # Unlike WebNLG's recipe, this has no stage on plain sentences: the model would garble their "has no Linux release".
  mle: {num_train_epochs: 12, per_device_train_batch_size: 16, learning_rate: 1e-3}
  irl:
    reward_funcs: [recall, precision, concision, fluency]  # precision sees a "no" that has become a yes
    max_steps: 36
    learning_rate: 2e-4
    warmup_steps: 3
    num_generations: 6
    temperature: 0.8
    ce_coef: 0.5
    # A weight update takes as long as four steps.
    min_rounds: 3
    weight_updates_per_round: 1
    num_weight_samples: 12
