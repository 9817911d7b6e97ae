"""Finding, fetching and checking the files and folders that `data.source` names."""
