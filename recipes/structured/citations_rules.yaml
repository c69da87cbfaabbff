# The fields of citations, from rules alone. The validation labels only choose the model.
task: tagging
rules: rules.yaml
output_dir: runs/structured/citations_rules
data: {train: unlabeled.txt, validation: dev.tsv, test: test.tsv}

seed: 0
num_train_epochs: 8
learning_rate: 1e-2
inference_steps: 5
inference_step_size: 0.15
inference_noise: 0.1
soft_prediction: true
search_span: 8
reward_margin: 1000  # more than any gain, so the search spends its budget
accept_small_gains: true

stages:
  dvn: {reward_scale: 0.1, inference_step_size: 0.5, inference_noise: 1}
  rspen: {from: model, inference_steps: 10, inference_step_size: 0.5, inference_noise: 1}
  sgspen: {from: model}
