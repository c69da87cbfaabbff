# Teach an E2E model a house style from a few descriptions in that style. house_style.py runs the whole experiment.
#   irltt train e2e/house_style --model runs/e2e/pointer_best/stages/mle --data.train tables.jsonl
# Only some of the tables need a description. The weights are learned on those, and the model practises on all.
model: runs/e2e/pointer_best/stages/mle
output_dir: runs/e2e/house_style
data: {aliases: aliases.yaml}

seed: 0
protocol: e2e
per_device_train_batch_size: 24
per_device_eval_batch_size: 128
save_strategy: "no"
eval_steps: 1000  # only the last model is scored, since no metric knows the style
logging_steps: 40

stages:
  irl:
    # The scales and signs are careless on purpose, and one reward is noise.
    reward_funcs:
      - recall
      - house_rewards.py:invention
      - house_rewards.py:variety
      - concision
      - house_rewards.py:words
      - house_rewards.py:sentences
      - house_rewards.py:name_first
      - house_rewards.py:noise
    max_steps: 160
    learning_rate: 2e-3
