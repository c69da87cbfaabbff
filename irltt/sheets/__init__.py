"""`Sheet`: a user's tables, opened once, with their columns' roles and a person's review. Start at `sheet.py`.

A record goes through these steps:

1. `own_columns` takes out the columns that irltt added, and `drafts` takes out the machine's texts.
2. `entries` joins the records of one table, and builds its `Example` with the roles that the user gave.
3. `review` decides which drafts have become references.
4. `plan` keeps the columns that may be told.

`results` and `export` write the sheet back. Nothing here imports torch.
"""
