"""Everything that runs when a model answers: from an image to its faces."""

# A model file can name any stage, so each must be registered before one is opened.
from canthus.pipeline.stages import placement, refinement

__all__ = ["placement", "refinement"]
