"""The `monitor` job."""
