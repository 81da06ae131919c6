"""Statistical disclosure control: one pass over the finished assessments of a result."""
