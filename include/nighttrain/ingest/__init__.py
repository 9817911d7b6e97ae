"""Turning the user's files into TFRecords and their statistics. Nothing here imports TensorFlow.

`ingestion.py` passes each file through these modules, in order:

    sources/        finds the files of the window
    readers/        cuts each file into batches of named cells
    inference/      profiles the cells, and plans the columns and their types for the whole run
    row_parser.py   turns cells into typed rows, and gives the reason for each row that cannot be used
    partitions/     assigns the rows to splits, and writes each source as one partition
    records/        encodes rows as TFRecords
    examples.py     is what the later stages read
"""
