"""Put a table to a model: the prompt's format, chat templates, examples, and stand-ins for unknown letters."""
