"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Bytes. The type is left open because OpenCV declares no narrower one for its results.
Grey = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
# A point is x + iy, so that a similarity transform is one product and one sum.
Points = NDArray[np.complexfloating[Any, Any]]
