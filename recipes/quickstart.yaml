# A few minutes on a laptop, with no download. The corpus is synthetic: made-up towns, described by templates.
model: pointer-generator
model_init_kwargs: {hidden_size: 64, dropout: 0.1}
output_dir: runs/quickstart

data: {synthetic: 800, validation: 0.1, test: 0.15}

seed: 0
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
generation_kwargs: {no_repeat_ngram_size: 4}  # without this, a model trained so briefly would loop

stages:
  mle:
    num_train_epochs: 5
    learning_rate: 3e-3
  irl:
    reward_funcs: [recall, repetition, bleu]
    num_train_epochs: 2
    epochs_per_round: 1
    learning_rate: 5e-4
    lr_scheduler_type: linear
    temperature: 0.6
    pg_coef: 0.5
    ce_coef: 0.5
