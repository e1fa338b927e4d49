"""Annotated images, read from the formats that people keep them in."""
