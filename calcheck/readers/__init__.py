"""Readers that open a file, a directory or in-memory arrays as a `Table`."""
