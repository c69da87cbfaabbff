"""Read tables from files, the Hub and Python objects, and write results.

A source is read in one direction, and `readers.Reader` runs the steps in this order:

1. `sources` picks the source's reader from `formats`, which yields raw records.
2. `long_form` joins the records of one table, if the source has a row for each slot. `products` does the same
   for the variants of a shop's product.
3. `corpora` rewrites a record of a known data set, such as E2E, as a canonical record.
4. `Columns` drops the ignored columns, `to_example` builds the `Example`, and `Columns` applies the other roles.
5. In a sheet that `irltt generate` wrote, `review` decides which of the drafts have become references.

To add a file format, write a reader in `formats` and list it in `sources.READERS`. To recognise a new schema inside an
existing format, add a converter to `corpora`.
"""
