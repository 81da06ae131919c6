"""The search for subgroups and trends in which the risks are wrong."""
