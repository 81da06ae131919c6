"""Pooling of results over multiple imputations."""
