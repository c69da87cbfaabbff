"""This package scores generated texts. Only `perplexity` imports torch."""
