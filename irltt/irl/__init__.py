"""The maths of IRL and of the policy gradient, on tensors: no model, no text, no I/O."""
