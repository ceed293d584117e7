"""Array types, and their stored form as plain numbers."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_AS_LISTS = PlainSerializer(lambda array: array.tolist())
StoredFloats = Annotated[Floats, PlainValidator(lambda value: np.asarray(value, dtype=float)), _AS_LISTS]
StoredInts = Annotated[Ints, PlainValidator(lambda value: np.asarray(value, dtype=np.intp)), _AS_LISTS]


def batches(count: int, width: int) -> list[slice]:
    """Slices of `count` rows, each small enough that an array `width` wide stays near 8 MB."""
    size = max(1, 2**20 // max(width, 1))
    return [slice(start, start + size) for start in range(0, count, size)]
