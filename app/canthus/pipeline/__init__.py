"""Everything that runs when a model answers: from an image to its faces."""
