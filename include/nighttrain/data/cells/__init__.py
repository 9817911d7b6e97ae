"""From the cells that a reader gives, text or typed, to values."""
