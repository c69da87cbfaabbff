"""The reward components, and the set that scores texts with them."""
