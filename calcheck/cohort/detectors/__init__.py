"""Detectors, which infer the meaning of a column from its name and content."""
