"""The recipes that ship with irltt; installed as `irltt.bundled_recipes`."""
