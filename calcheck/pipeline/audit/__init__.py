"""The `audit` job: the search for errors, and the description of what it finds."""
