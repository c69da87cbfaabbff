"""Fast paths: forward passes on packed tokens, which have no padding and hold a shared prefix once.

Each gives the log-probabilities and gradients of the model's own pass, within rounding. `paths` chooses one for a
model. `causal` serves decoder-only models of any family; `t5`, `pointer` and `distilbert` serve one model each.
"""
