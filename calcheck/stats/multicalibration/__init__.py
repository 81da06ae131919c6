"""Selecting and fitting the terms of a multicalibration update."""
