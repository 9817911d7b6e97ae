"""What a run tells people and programs: its result as JSON, its report, and the history page."""
