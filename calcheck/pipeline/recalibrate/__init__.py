"""The `recalibrate` and `apply` jobs."""
