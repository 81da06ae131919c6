"""Figures, drawn with matplotlib's Figure and no pyplot."""
