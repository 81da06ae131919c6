"""Whole-process time and peak memory of every command, and the time of the Python functions."""
