"""Magnitudes of the Zernike moments of a profile.

Cell centres are mapped to −1..1 on both axes and those outside the unit circle are left out:

    A(n, m) = (n + 1) / π · Σ profile(x, y) · R(n, m, ρ) · exp(−i m θ) · Δx Δy

Down one column each Zernike polynomial is a polynomial of degree ≤ `order` in y. So `order` + 1
Chebyshev sums over that column's chord, and one fixed matrix, give every moment exactly.
"""

from collections.abc import Sequence
from functools import cache

import numba
import numpy as np
from numpy.polynomial import chebyshev

COLUMNS = 20
_X = (2 * np.arange(COLUMNS) + 1) / COLUMNS - 1
_HALF_CHORDS = np.sqrt(1 - _X**2)


def orders(order: int) -> list[tuple[int, int]]:
    """The (n, m) of each moment: n ≤ `order` and m > 0. Order 30 has 240."""
    return [(n, m) for n in range(1, order + 1) for m in range(2 - n % 2, n + 1, 2)]


@cache
def _basis(order: int) -> np.ndarray:
    """From Chebyshev sums (degree, column) to each moment's real and imaginary part."""
    nodes = chebyshev.chebpts1(order + 1)
    points = _X + 1j * nodes[:, None] * _HALF_CHORDS
    radius, angle = np.abs(points), np.angle(points)
    # A recurrence, because the factorial formula has lost half its digits by order 30.
    radial: dict[tuple[int, int], np.ndarray | float] = {(0, 0): 1.0}
    for n in range(1, order + 1):
        for m in range(n % 2, n + 1, 2):
            neighbours = radial[n - 1, abs(m - 1)] + radial.get((n - 1, m + 1), 0.0)
            radial[n, m] = radius * neighbours - radial.get((n - 2, m), 0.0)
    values = [(n + 1) / np.pi * radial[n, m] * np.exp(-1j * m * angle) for n, m in orders(order)]
    at_nodes = np.stack(values, axis=-1).view(np.float64).reshape(order + 1, -1)
    coefficients = np.linalg.solve(chebyshev.chebvander(nodes, order), at_nodes)
    return coefficients.reshape((order + 1) * COLUMNS, -1)


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _chebyshev_sums(profile: np.ndarray, sums: np.ndarray) -> None:
    length = len(profile)
    for column in range(COLUMNS):
        # Whole numbers decide what is inside: some cell centres lie exactly on the circle.
        reach = (COLUMNS**2 - (2 * column + 1 - COLUMNS) ** 2) * length**2
        first = max(0, int(length * (1 - _HALF_CHORDS[column]) / 2) - 1)
        while ((length - 1 - 2 * first) * COLUMNS) ** 2 > reach and 2 * first < length:
            first += 1
        # Rows mirrored about the middle share their polynomials, up to the sign of the odd ones.
        count = (length + 1) // 2 - first
        even, odd, twice, before, now = np.empty((5, count))
        for at in range(count):
            row = first + at
            upper = float(profile[row, column])
            lower = float(profile[length - 1 - row, column]) * (2 * row + 1 < length)
            even[at], odd[at] = upper + lower, upper - lower
            before[at] = (2 * row + 1 - length) / (length * _HALF_CHORDS[column])
            twice[at], now[at] = 2 * before[at], 1.0
        for degree in range(len(sums)):
            values, total = odd if degree % 2 else even, 0.0
            for at in range(count):
                total += values[at] * now[at]
                before[at] = twice[at] * now[at] - before[at]
            before, now = now, before
            sums[degree, column] = total * 4 / (COLUMNS * length)


def zernike_moments(profiles: Sequence[np.ndarray], order: int = 30) -> np.ndarray:
    """One row of magnitudes, in the sequence of `orders`, for each L×20 profile."""
    sums = np.empty((len(profiles), order + 1, COLUMNS))
    for profile, out in zip(profiles, sums, strict=True):
        if profile.ndim != 2 or profile.shape[1] != COLUMNS or not len(profile):
            raise ValueError(f"a profile is L×{COLUMNS}, not {profile.shape}")
        _chebyshev_sums(profile, out)
    basis = _basis(order)
    return np.abs((sums.reshape(-1, len(basis)) @ basis).view(np.complex128))
