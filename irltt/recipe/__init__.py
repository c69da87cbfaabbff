"""Recipes: YAML files that name data, a model and stages of training."""
