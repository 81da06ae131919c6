"""Converting a table to the validated rows and targets that a job uses."""
