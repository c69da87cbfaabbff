"""Describe tables with a trained model, one at a time or a whole file of them."""

BACKENDS = ("torch", "ctranslate2", "ctranslate2-int8")
