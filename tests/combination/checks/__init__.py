"""The properties that every supported case must have. Each check takes an `Execution`."""
