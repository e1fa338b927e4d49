"""Facial landmarks on the CPU: `canthus.load("face68").detect("photo.jpg")`."""

from typing import TYPE_CHECKING

from canthus.errors import CanthusError
from canthus.pipeline.alignment import Crop
from canthus.pipeline.faces import Box, Face, Pose
from canthus.pipeline.model import Model
from canthus.pipeline.tracker import Tracker
from canthus.store.loading import load

__version__ = "0.1.0"
__all__ = ["Box", "CanthusError", "Crop", "Face", "Model", "Pose", "Tracker", "load", "train"]

if TYPE_CHECKING:
    from canthus.jobs.library import train
else:

    def __getattr__(name: str) -> object:
        """Loads the training libraries only for those who train."""
        if name != "train":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from canthus.jobs.library import train

        return train
