"""Tables and their descriptions. Nothing here imports torch.

The modules of this folder define the data: `example` has the types, `cells` turns a value into text, `columns` has
the columns' roles, `markup` reads HTML as text, `records` builds an `Example`, and `linearize` writes a table for a
model. They import neither `io`, which reads and writes files, nor `prepare`, which describes, filters and splits data.
"""
