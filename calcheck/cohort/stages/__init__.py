"""The stages of row selection, in order: join, load, label and exclude."""
