"""What the rest of Nighttrain asks of a task, with one module for each concern."""
