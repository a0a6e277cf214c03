"""Names for the kinds of numpy array that are passed around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Positions = NDArray[np.int64]
"""Row numbers, or places in another array."""
Mask = NDArray[np.bool_]
"""One flag for each row of a table."""
