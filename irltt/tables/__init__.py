"""Tables and their descriptions: reading, linearising and matching. Nothing here imports torch."""
