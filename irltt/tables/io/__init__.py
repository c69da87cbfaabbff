"""Read tables from files, the Hub and Python objects, and write results back beside them."""
