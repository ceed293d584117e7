"""Triangular algebra that leaves other threads free to run.

SciPy's usual LAPACK wrappers hold the interpreter's lock, and NumPy's general routines take twice as long.
So large matrices go to the same LAPACK routines through ctypes, which releases the lock.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import blas, cython_blas, cython_lapack, lapack

from models_core.domain.arrays import Floats

# Up to this many rows the work is too brief to share, and the usual wrappers are quicker to call.
SMALL = 200


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a symmetric matrix, which may be overwritten."""
    if (size := len(matrix)) <= SMALL:
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    else:
        factor, failed = np.asfortranarray(np.triu(matrix).T), np.zeros(1, np.intc)
        _call("dpotrf", b"L", size, factor, size, failed)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return factor


def invert_lower(factor: Floats) -> Floats:
    if (size := len(factor)) <= SMALL:
        return lapack.dtrtri(factor, lower=True)[0]
    _call("dtrtri", b"L", b"N", size, inverse := _copy(factor), size, 0)
    return inverse


def lower_gram(factor: Floats) -> Floats:
    """The lower triangle of factorᵀ·factor."""
    if (size := len(factor)) <= SMALL:
        return lapack.dlauum(factor, lower=True)[0]
    _call("dlauum", b"L", size, gram := _copy(factor), size, 0)
    return gram


def times_lower(factor: Floats, columns: Floats) -> Floats:
    if (size := len(factor)) <= SMALL:
        return blas.dtrmm(1.0, factor, columns, lower=True)
    factor, product = np.asfortranarray(factor, dtype=float), _copy(columns)
    _call("dtrmm", b"L", b"L", b"N", b"N", size, product.shape[1], np.ones(1), factor, size, product, size)
    return product


def _copy(matrix: Floats) -> Floats:
    return np.array(matrix, dtype=float, order="F")


def _call(name: str, *arguments: Any) -> None:
    """Fortran takes every argument by its address."""
    arrays = [np.array(each, np.intc) if isinstance(each, int) else np.asarray(each) for each in arguments]
    _routine(name)(*(array.ctypes for array in arrays))


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(address_of(capsule, name_of(capsule)))
