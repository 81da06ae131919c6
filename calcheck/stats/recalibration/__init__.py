"""Updating a model, and judging the update."""
