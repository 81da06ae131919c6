"""One module per job: from a cohort and settings to a result."""
