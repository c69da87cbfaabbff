# The paper's pointer-generator on WikiPerson, with the three rewards that need no model. Sized for two CPU cores.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/wikiperson/pointer_irl

data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
# Without the paper's training file: learn from its validation file, and hold out a tenth of that.
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}

seed: 0
weight_learner: paper
per_device_train_batch_size: 16
per_device_eval_batch_size: 64
max_completion_length: 128
generation_kwargs: {no_repeat_ngram_size: 4}

stages:
  mle:
    num_train_epochs: 32
    learning_rate: 2e-3
    max_grad_norm: 10
    eval_steps: 104
  irl:
    reward_funcs: [recall, repetition, bleu]
    num_train_epochs: 12
    epochs_per_round: 3
    learning_rate: 1e-3
    lr_scheduler_type: linear
    temperature: 0.7
