# The fields of citations, from rules and a few labels: with the guessed weights, and with weights learned from the labels.
task: tagging
rules: rules.yaml
output_dir: runs/structured/citations_few_labels
data: {train: train.tsv, validation: dev.tsv, test: test.tsv}
unlabelled: unlabeled.txt

seed: 0
max_steps: 200
eval_steps: 40
logging_steps: 20
learning_rate: 1e-2
inference_steps: 5
inference_step_size: 0.15
inference_noise: 0.1
soft_prediction: true
search_span: 8
search_budget: 150
reward_margin: 1000  # more than any gain, so the search spends its budget
accept_small_gains: true
use_gold: true
labelled_share: 0.25

stages:
  fixed_5: {num_labelled: 5}
  learned_5: {from: model, num_labelled: 5, rule_weight_updates: 50}
  fixed_10: {from: model, num_labelled: 10}
  learned_10: {from: model, num_labelled: 10, rule_weight_updates: 50}
  fixed_50: {from: model, num_labelled: 50}
  learned_50: {from: model, num_labelled: 50, rule_weight_updates: 50}
