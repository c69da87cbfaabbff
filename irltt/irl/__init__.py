"""Inverse RL: a weighted sum of rewards, and the learning of its weights. Start at `reward.py`.

A trainer scores the experts' texts and the policy's, and hands the scores to a `LearnedReward`, whose `WeightLearner`
moves the weights. `training/rounds.py` does that for `IRLTrainer`, and `inside_trl.py` for TRL's trainers.
"""
