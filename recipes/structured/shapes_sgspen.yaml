# Programs for generated images, from the overlap alone.
task: programs
language: shapes.py:language
output_dir: runs/structured/shapes_sgspen
data: {synthetic: 2000, validation: 0.15, test: 0.15}

seed: 0
per_device_train_batch_size: 50
num_train_epochs: 24
learning_rate: 5e-4
eval_steps: 56
inference_steps: 3
inference_step_size: 1
inference_noise: 0.7
soft_prediction: true  # without it, training swings between valid and invalid programs
reward_margin: 0.2
search_budget: 150
accept_small_gains: true
