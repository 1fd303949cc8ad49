"""A page for each entrant and for each judge."""
