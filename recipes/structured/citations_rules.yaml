# The fields of citations, from rules alone. The validation labels only choose the model.
task: tagging
rules: rules.yaml
output_dir: runs/structured/citations_rules
data: {train: unlabeled.txt, validation: dev.tsv, test: test.tsv}

seed: 0
num_train_epochs: 4
learning_rate: 1e-2
inference_steps: 5
inference_step_size: 0.15
inference_noise: 0.1
soft_prediction: true
search_span: 8
reward_margin: 1000  # more than any gain, so the search spends its budget
accept_small_gains: true
