"""The figures of results with several targets."""
