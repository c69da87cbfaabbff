"""Each file format has one reader here, which takes a path and `ReadOptions` and yields an `Item` for each record."""
