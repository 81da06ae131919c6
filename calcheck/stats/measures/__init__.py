"""The measures of performance, one module for each method."""
