"""One file for each `evaluate` module, as `evaluate.load` wants them."""
