"""Learning pipelines from datasets, and measuring them."""
