"""What a user sets in a recipe or a config: reading it, checking it, and loading the code that it names."""
