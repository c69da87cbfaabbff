"""`IRLTrainer`, its settings, its objective and its reward update."""
