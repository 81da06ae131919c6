"""Internal validation of a user's own modelling procedure."""
