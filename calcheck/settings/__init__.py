"""Every setting, declared once, and its validation."""
