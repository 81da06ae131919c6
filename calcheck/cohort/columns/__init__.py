"""Parsing and validating columns by their role."""
