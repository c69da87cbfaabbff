# Programs for generated images, from the overlap alone.
task: programs
language: shapes.py:language
output_dir: runs/structured/shapes_sgspen
data: {synthetic: 2000, validation: 0.15, test: 0.15}

seed: 0
per_device_train_batch_size: 50
num_train_epochs: 40
learning_rate: 5e-4
eval_steps: 56
inference_steps: 3
inference_step_size: 1
inference_noise: 0.3
reward_margin: 0.2
search_budget: 150
accept_small_gains: true
