"""Gates: user-defined conditions on a result, which determine the exit code."""
