"""Fast paths: forward passes over a known model's own layers, on tokens without padding.

Each gives the plain pass's log-probabilities and gradients within rounding. `paths` says which models are known.
"""
