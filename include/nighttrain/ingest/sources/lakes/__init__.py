"""The layouts of data lakes, in which a table's folders and its log say what its files do not."""
