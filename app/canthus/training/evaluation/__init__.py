"""Measuring a model on a dataset: its points, its finder and its poses."""
