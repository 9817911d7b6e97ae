"""Using a model on new rows: from the command, from Python, and in a step of the user's own."""
