"""What is kept: datasets, immutable numbered versions of models, and which one is current."""
