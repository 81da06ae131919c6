"""The tables of a result, shared by the terminal summary and both reports."""
