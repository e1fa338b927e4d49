"""Learning a finder."""
