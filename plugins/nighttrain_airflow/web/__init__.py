"""The overview and the actions of the web UI, and what all routes share."""
