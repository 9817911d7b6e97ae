"""From `data.source` to the files and folders that a run reads."""
