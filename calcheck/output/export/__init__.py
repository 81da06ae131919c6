"""An update as code for other programs: one expression tree, rendered in four languages."""
