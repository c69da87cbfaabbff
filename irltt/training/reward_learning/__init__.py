"""Learn the reward's weights: the round that gathers the scores, and one class for each learner."""
