"""Models in a folder or on the Hub: loading them, and the files that irltt saves beside them."""
