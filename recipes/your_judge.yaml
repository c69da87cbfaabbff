# Tunes the judge on your own descriptions and on damaged copies of them; see docs/judge.md.
#   irltt train your_judge --data.train products.csv --output_dir runs/judge
task: judge
model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
output_dir: runs/your_judge

data: {validation: 0.3, max_validation: 60, max_train: 200}

seed: 0
num_train_epochs: 1
learning_rate: 1e-5
per_device_train_batch_size: 8
train_sampling_strategy: group_by_length
