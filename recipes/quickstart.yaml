# A few minutes on a laptop, with no download. The corpus is synthetic: made-up towns, described by templates.
model: pointer-generator
# With the penalty for attending to a slot twice, so small a model loses track of the facts that it has told.
model_init_kwargs: {hidden_size: 64, dropout: 0, coverage_coef: 0}
output_dir: runs/quickstart

data: {synthetic: 6000, validation: 0.02, test: 0.02}

seed: 0
per_device_eval_batch_size: 64
lr_scheduler_type: linear
load_best_model_at_end: false  # the texts can take many forms, so overlap with one reference would choose badly
quick_eval: true

stages:
  mle:
    num_train_epochs: 4
    per_device_train_batch_size: 32
    learning_rate: 1e-2
    warmup_steps: 20
  irl:
    reward_funcs: [recall, concision, repetition, bleu]
    weight_learner: conditional
    steps_per_round: 20
    num_weight_samples: 32
    max_steps: 80
    eval_steps: 40
    logging_steps: 20
    metric_for_best_model: recall
    per_device_train_batch_size: 16
    learning_rate: 1e-3
    warmup_steps: 10
    temperature: 0.7
    pg_coef: 0.2
    ce_coef: 0.5
