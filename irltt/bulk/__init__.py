"""`irltt generate`: describe a file of any size, resumably, and write the texts beside its rows."""
