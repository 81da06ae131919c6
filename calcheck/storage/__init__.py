"""The files that users keep between runs."""
