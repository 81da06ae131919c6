"""The assessment stages that all jobs share."""
