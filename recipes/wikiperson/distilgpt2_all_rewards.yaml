# A short run of distilgpt2 with all five rewards, sized for two CPU cores. It shows that the parts work together;
# it is far too short for good text.
model: distilbert/distilgpt2
output_dir: runs/wikiperson/distilgpt2_all_rewards

data: {train: train_P.pkl, validation: valid_P.pkl, max_validation: 8}
fallback_data: {train: valid_P.pkl, validation: 0.1, max_validation: 8}

seed: 0
weight_learner: paper
per_device_train_batch_size: 4
max_completion_length: 160

stages:
  mle: {max_steps: 25}
  irl:
    reward_funcs:
      - recall
      - reconstruction: {slots: [Name_ID, place of birth, place of death, country of citizenship]}
      - repetition
      - perplexity
      - bleu
    per_device_train_batch_size: 2
    max_steps: 4
    steps_per_round: 2
    num_weight_samples: 8
