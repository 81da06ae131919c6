"""Expressions over a table's columns: parsed into a tree and evaluated, never run as code."""
