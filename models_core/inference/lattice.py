"""Evenly spread points in the unit cube, for integration: a folded rank-1 lattice."""

from functools import cache

import numpy as np

from models_core.domain.arrays import Floats

# Primes, each with a generator of its multiplicative group.
GENERATORS = {61: 2, 251: 6, 509: 2, 1021: 10, 4093: 2, 16381: 2, 65521: 17}


@cache
def lattice(prime: int, dimensions: int) -> Floats:
    """(prime − 1) / 2 points, a row for each dimension; every row alone is the midpoint rule.

    Built component by component with the FFT (Nuyens and Cools), the first dimensions counting most.
    """
    half = (prime - 1) // 2
    powers = [1]
    for _ in range(half - 1):
        powers.append(powers[-1] * GENERATORS[prime] % prime)
    folded = np.minimum(powers, prime - np.array(powers))
    fraction = folded / prime
    kernel = 2 * np.pi**2 * (fraction**2 - fraction + 1 / 6)
    spectrum = np.fft.rfft(kernel)
    product = np.ones(half)
    shifts: list[int] = []
    for dimension in range(dimensions):
        errors = np.fft.irfft(spectrum * np.conj(np.fft.rfft(product)), half)
        errors[shifts[-half // 2 :]] = np.inf
        # Equally good choices differ only by rounding, which must not decide between them.
        shifts.append(int(np.argmax(errors <= errors.min() + 1e-9 * product.sum())))
        product *= 1 + np.roll(kernel, -shifts[-1]) * 0.3 / (1 + dimension / 2)
    return (np.array([np.roll(folded, -shift) for shift in shifts]) - 0.5) / half
