"""This package presents results, as an HTML report or as tables in the terminal."""
