"""Making pictures like those of the data, of a requested class if the data has classes."""
