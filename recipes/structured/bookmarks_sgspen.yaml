# Bookmarks, with the paper's network and Bibtex's settings. NOT RUN: it has no results, and nothing in it is tuned.
# --data_dir holds Mulan's bookmarks.arff and bookmarks.xml. The split is random, and not the paper's.
task: multilabel
output_dir: runs/structured/bookmarks_sgspen
data: {train: bookmarks.arff, validation: 0.14, test: 0.32}

seed: 0
model_init_kwargs: {hidden_layers: 2, global_size: 50, label_bonus: 1.25}
per_device_train_batch_size: 100
num_train_epochs: 10
learning_rate: 2e-3
inference_steps: 5
reward_margin: 1
accept_small_gains: true
search_budget: 200
