"""Each module renders a result, and computes nothing."""
