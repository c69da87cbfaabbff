"""The fast path of the pointer-generator: its pass, its output heads and its two recurrences."""
