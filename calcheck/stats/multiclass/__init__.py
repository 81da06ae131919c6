"""Measures of all classes together. Arrays have a row for each class, the reference first."""
