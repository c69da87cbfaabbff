# A few minutes on a laptop, with no download. The corpus is synthetic: made-up towns, described by templates.
# Only a few of the towns have a description. Maximum likelihood can use only those, and IRL practises on all.
model: pointer-generator
# With the penalty for attending to a slot twice, so small a model loses track of the facts that it has told.
model_init_kwargs: {hidden_size: 64, dropout: 0, coverage_coef: 0}
output_dir: runs/quickstart

data: {synthetic: 4000, max_described: 100, validation: 0.04, test: 0.05}

seed: 0
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
lr_scheduler_type: linear
warmup_steps: 10
eval_steps: 50
logging_steps: 50
metric_for_best_model: recall  # the texts can take many forms, so overlap with one reference would choose badly
quick_eval: true

stages:
  mle:
    max_steps: 300
    learning_rate: 1e-2
  irl:
    reward_funcs: [recall, precision, concision, voice]
    max_steps: 300
    eval_steps: 300
    load_best_model_at_end: false
    learning_rate: 2e-3
    temperature: 0.7
