# A start for your own tables, if over 100 have a description; see docs/your-data.md.
#   irltt train your_data --data.train products.csv --output_dir runs/products
model: google/flan-t5-small
output_dir: runs/your_data

data: {validation: 0.1, max_validation: 200}

seed: 0
protocol: e2e  # corpus BLEU, and a recall that knows the usual spellings of dates and numbers
per_device_train_batch_size: 8

stages:
  mle:
    num_train_epochs: 10
  irl:
    reward_funcs: [recall, precision, repetition, bleu]
    # People's descriptions leave things out and add others. Do not learn that from them.
    reward_targets: {recall: 0.99, precision: 0.99, repetition: 0.99}
    metric_for_best_model: recall
    num_train_epochs: 4
    temperature: 0.7
