"""Training as users run it: from a dataset to a published version, at once or from a queue."""
