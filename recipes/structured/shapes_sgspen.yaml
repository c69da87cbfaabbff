# Learn to write programs that draw generated images. The only reward is the overlap of drawing and image.
task: programs
language: shapes.py:language
output_dir: runs/structured/shapes_sgspen
data: {synthetic: 2000, validation: 0.15, test: 0.15}

seed: 0
model_init_kwargs: {hidden_size: 128, channels: 8, filters: 4}
per_device_train_batch_size: 50
num_train_epochs: 40
eval_steps: 56
learning_rate: 2e-3
inference_steps: 5
inference_noise: 0.2  # with much less, it can stall between the two valid forms
soft_prediction: true  # without it, training swings between valid and invalid programs
guided_search: true
cross_ties: true  # about one program in 10,000 is valid, so the search must cross many with a reward of 0
search_budget: 60
reward_margin: 1  # more than any gain, so the search spends its budget
accept_small_gains: true
