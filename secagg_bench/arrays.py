"""Names for the array types in signatures. Shapes are stated where an array is defined."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Numbers: TypeAlias = NDArray[np.inexact[Any]]  # real or complex
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# The name and size of each tensor of an update, in order. Empty when it is one unnamed vector.
Tensors: TypeAlias = tuple[tuple[str, int], ...]
Peaks: TypeAlias = tuple[tuple[int, float], ...]  # each tensor's size and a magnitude, in order
