"""Statistical estimators on NumPy arrays, independent of files, settings and messages."""
