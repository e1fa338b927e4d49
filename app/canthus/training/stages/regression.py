"""What a refinement's regressor learns from."""

from typing import NamedTuple

from canthus.arrays import Floats, Grey, Points

# Descriptors are held as bytes of this many to the unit; few of their entries exceed a half.
BYTE = 400


class Table(NamedTuple):
    """One row a start. Shapes and moves are in windows."""

    descriptors: Grey
    shapes: Points
    moves: Points
    weights: Floats
    """What each point's error counts for."""
