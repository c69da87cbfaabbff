"""Check a text against its table: what it leaves out, what it adds, and whether it repeats itself."""
