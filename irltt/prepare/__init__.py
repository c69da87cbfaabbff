"""Get a data set ready for training: describe it, filter it, split it, or make one up."""
