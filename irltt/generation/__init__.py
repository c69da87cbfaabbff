"""Describe tables with a trained model, one at a time or a whole file of them."""
