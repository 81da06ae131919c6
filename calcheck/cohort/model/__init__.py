"""Computing the risks of a published model from the columns of a table."""
