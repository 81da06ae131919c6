"""The kinds of outcome. Each turns its rows into weights and a rule for variances."""
