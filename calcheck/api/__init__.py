"""What a Python caller meets: keywords, errors and warnings, and results that show themselves."""
