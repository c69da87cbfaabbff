"""The maths of IRL and of the policy gradient, on tensors alone. Equation numbers are those of Ghosh et al. (2021)."""
