"""Immutable numbered versions of models, and which of them is current."""
