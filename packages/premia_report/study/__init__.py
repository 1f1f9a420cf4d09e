"""The report of a study: what it is told, its sections and its page."""
