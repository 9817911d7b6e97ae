"""What all stages share: how one is described, what it is given and what it returns."""
