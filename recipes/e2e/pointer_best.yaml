# The recommended pointer-generator for E2E, sized for two CPU cores.
model: pointer-generator
model_init_kwargs: {hidden_size: 128}
output_dir: runs/e2e/pointer_best
data: {train: trainset.csv, validation: devset.csv, test: testset_w_refs.csv, aliases: aliases.yaml}
scoring:
  metrics: [omissions]
  compare: {irl: [control, equal]}

seed: 0
protocol: e2e
metric_for_best_model: bleu
per_device_train_batch_size: 64
per_device_eval_batch_size: 128
max_completion_length: 64
lr_scheduler_type: linear

stages:
  mle: {num_train_epochs: 4, learning_rate: 4e-3, max_grad_norm: 10, metric_for_best_model: loss}
  # Maximum likelihood for about as long as `irl` takes.
  control:
    <<: &decoder {num_beams: 5, generation_kwargs: {length_penalty: 0.6}}
    stage: mle
    num_train_epochs: 4
    learning_rate: 1e-3
    max_grad_norm: 10
  # The same as `irl`, but the standardised rewards keep their equal weights.
  equal:
    <<: &rewarded
      <<: *decoder
      stage: irl
      from: mle
      reward_funcs: [recall, precision, concision, bleu]
      filled_tables: 2500  # only 4% of the training tables have all eight values
      per_device_train_batch_size: 32
      max_steps: 300
      eval_steps: 1000  # only the last model is scored: the best by BLEU would be the one that omits most
      learning_rate: 8e-4
      ce_coef: 0.3
      temperature: 0.7
    weight_learning_rate: 0
  irl: *rewarded
