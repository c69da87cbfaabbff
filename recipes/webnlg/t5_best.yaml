# The recommended t5-small for WebNLG, sized for two CPU cores.
# It is not flan-t5-small, whose instruction tuning included WebNLG.
model: google-t5/t5-small
model_init_kwargs: {dropout_rate: 0}  # no pair is seen twice, so there is little to overfit
output_dir: runs/webnlg/t5_best
data: {train: train, validation: dev, test: test, max_validation: 200}
scoring:
  metrics: [omissions]
  compare: {irl: [mle]}

seed: 0
protocol: webnlg
metric_for_best_model: bleu
per_device_train_batch_size: 16
per_device_eval_batch_size: 48
max_completion_length: 128
lr_scheduler_type: linear
save_steps: 100
eval_steps: 1000  # only the last model of a stage is scored
quick_eval: true

stages:
  mle: {num_train_epochs: 1, learning_rate: 2e-3, warmup_steps: 10}
  irl:
    reward_funcs: [recall, precision, concision, bleu]
    max_steps: 120
    learning_rate: 2e-4
    warmup_steps: 4
    temperature: 0.7
    generation_kwargs: {candidates: 4}  # in use, the learned reward chooses among four texts
    # By default, the weight updates would draw as many samples as the training does.
    min_rounds: 5
    weight_updates_per_round: 1
    num_weight_samples: 24
