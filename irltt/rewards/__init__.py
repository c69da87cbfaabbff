"""This package holds the built-in rewards, and `RewardSet`, which scores texts with several rewards at once."""
