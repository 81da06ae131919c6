"""The result types. Their fields are the keys of result.json, and the only input of any output."""
