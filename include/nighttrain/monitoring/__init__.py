"""How releases do on the labelled days that came after their own data."""
