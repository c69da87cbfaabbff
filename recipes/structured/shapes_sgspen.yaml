# Programs for generated images, from the overlap alone.
task: programs
language: shapes.py:language
output_dir: runs/structured/shapes_sgspen
data: {synthetic: 2000, validation: 0.15, test: 0.15}

seed: 0
per_device_train_batch_size: 50
num_train_epochs: 20
eval_steps: 56
reward_margin: 0.1
cross_ties: true
accept_small_gains: true
