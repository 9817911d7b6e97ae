"""The readers for tables, one for each format."""
