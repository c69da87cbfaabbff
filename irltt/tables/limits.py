"""These limits on input lie well above real use. Each is checked before the work that it guards."""

MAX_FILE_BYTES = 2**30  # also for a workbook once unpacked
MAX_SLOTS = 2000
MAX_NESTING = 20
MAX_CELL_CHARACTERS = 131_072  # the csv module's own limit
