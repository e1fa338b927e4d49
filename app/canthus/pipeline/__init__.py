"""Everything that runs when a model answers: from an image to its faces."""

# A model file can name any stage or feature, so each must be registered before one is opened.
from canthus.pipeline.parts import patches
from canthus.pipeline.stages import placement, refinement

__all__ = ["patches", "placement", "refinement"]
