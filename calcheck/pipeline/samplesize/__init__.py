"""The `samplesize` job."""
