"""Compiled functions over plain arrays. They check no bounds: their callers do."""
