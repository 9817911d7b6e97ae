"""Looking at the sources, and deciding which columns a run has and what type each is."""
