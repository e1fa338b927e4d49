"""Facial landmarks on the CPU: `canthus.load("face68").detect("photo.jpg")`."""

from canthus.errors import CanthusError
from canthus.pipeline.faces import Box, Face, Pose
from canthus.pipeline.model import Model
from canthus.store.loading import load

__version__ = "0.1.0"
__all__ = ["Box", "CanthusError", "Face", "Model", "Pose", "load"]
