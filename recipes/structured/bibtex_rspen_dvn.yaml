# R-SPEN and DVN on Bibtex, with the network and the schedule of bibtex_sgspen.yaml. A label bonus helped neither.
task: multilabel
output_dir: runs/structured/bibtex_rspen_dvn
data: {train: bibtex-train.arff, validation: 0.2, test: bibtex-test.arff}

seed: 0
per_device_train_batch_size: 100
num_train_epochs: 24
eval_steps: 156
learning_rate: 2e-3

stages:
  rspen: {reward_scale: 300, inference_noise: 1.5}
  dvn: {from: model, use_gold: true, inference_steps: 5, inference_noise: 0.3}
