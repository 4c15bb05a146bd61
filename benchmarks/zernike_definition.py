"""Zernike moments cell by cell, as defined: the oracle for the tests and the benchmark."""

from typing import Any

import numpy as np
from scipy.special import eval_jacobi

from protpair.features.zernike import orders


def radial(n: int, m: int, radius: Any) -> Any:
    steps = (n - m) // 2
    return (-1) ** steps * radius**m * eval_jacobi(steps, m, 0, 1 - 2 * radius**2)


def by_definition(profile: np.ndarray, order: int = 30) -> np.ndarray:
    length, width = profile.shape
    rows, columns = np.nonzero(profile)
    y, x = 2 * rows + 1 - length, 2 * columns + 1 - width
    inside = (x * length) ** 2 + (y * width) ** 2 <= (length * width) ** 2
    points = (x / width + 1j * y / length)[inside]
    values = profile[rows, columns][inside] * (2 / width) * (2 / length)
    radius, angle = np.abs(points), np.angle(points)
    waves = [values * np.exp(-1j * m * angle) for m in range(order + 1)]
    return np.abs([(n + 1) / np.pi * (radial(n, m, radius) @ waves[m]) for n, m in orders(order)])
