"""Read the records of files, of the Hub and of Python objects, and write spreadsheets back.

`sources` picks a reader from `formats`, which yields raw records. `long_form` and `products` join the records of one
table, and `corpora` rewrites a record of a known data set as a canonical one. `irltt.sheets` runs these steps.

To add a file format, write a reader in `formats` and list it in `sources.READERS`. To recognise a new schema inside an
existing format, add a converter to `corpora`.
"""
