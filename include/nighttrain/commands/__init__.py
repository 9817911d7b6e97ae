"""The whole jobs other than a run. The command line only parses their arguments and prints their results."""
