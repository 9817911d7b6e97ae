"""Sizes far above real use. Past one, a file is refused at once instead of filling the memory."""

COLUMNS = 10_000
NESTED_NAME_CHARACTERS = 1000
NESTED_LEVELS = 100
CELL_BYTES = 1_000_000
LINE_BYTES = 16_000_000
RECORD_BYTES = 200_000_000
CLASSES = 10_000
BOXES = 1000
ANNOTATION_BYTES = 1_000_000_000

# A compressed file may expand this many times over, or to EXPANSION_FLOOR bytes if that is more.
EXPANSION = 200
EXPANSION_FLOOR = 256_000_000

# What even the smallest workbook may take. A larger one may take more, in proportion to its size.
SHEET_CELLS_FLOOR = 250_000
SHEET_MEMORY_FLOOR = 400_000_000
SHEET_SECONDS_FLOOR = 3
