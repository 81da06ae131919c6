"""Sequential methods for a deployed model."""
