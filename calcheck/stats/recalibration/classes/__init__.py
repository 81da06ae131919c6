"""Updates of the probabilities of several classes."""
