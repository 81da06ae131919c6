"""The columns that a search reads: selection, encoding and exclusion."""
