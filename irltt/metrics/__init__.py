"""Scores of generated text. Nothing here imports torch."""
