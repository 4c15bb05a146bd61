"""The two hand-made descriptors of a protein that OR-RCNN's paper compares with."""

import numpy as np

from protpair.features.alphabet import STANDARD, token_mixtures, tokenise
from protpair.features.residue_vectors import CLASSES

LAGS = 30
# Guo et al. 2008: hydrophobicity, hydrophilicity, side-chain volume, polarity, polarisability,
# solvent-accessible surface, and the side chain's net charge index.
PROPERTIES = {
    "A": (0.62, -0.5, 27.5, 8.1, 0.046, 1.181, 0.007187),
    "C": (0.29, -1.0, 44.6, 5.5, 0.128, 1.461, -0.03661),
    "D": (-0.90, 3.0, 40.0, 13.0, 0.105, 1.587, -0.02382),
    "E": (-0.74, 3.0, 62.0, 12.3, 0.151, 1.862, 0.006802),
    "F": (1.19, -2.5, 115.5, 5.2, 0.290, 2.228, 0.037552),
    "G": (0.48, 0.0, 0.0, 9.0, 0.000, 0.881, 0.179052),
    "H": (-0.40, -0.5, 79.0, 10.4, 0.230, 2.025, -0.01069),
    "I": (1.38, -1.8, 93.5, 5.2, 0.186, 1.810, 0.021631),
    "K": (-1.50, 3.0, 100.0, 11.3, 0.219, 2.258, 0.017708),
    "L": (1.06, -1.8, 93.5, 4.9, 0.186, 1.931, 0.051672),
    "M": (0.64, -1.3, 94.1, 5.7, 0.221, 2.034, 0.002683),
    "N": (-0.78, 2.0, 58.7, 11.6, 0.134, 1.655, 0.005392),
    "P": (0.12, 0.0, 41.9, 8.0, 0.131, 1.468, 0.239531),
    "Q": (-0.85, 0.2, 80.7, 10.5, 0.180, 1.932, 0.049211),
    "R": (-2.53, 3.0, 105.0, 10.5, 0.291, 2.560, 0.043587),
    "S": (-0.18, 0.3, 29.3, 9.2, 0.062, 1.298, 0.004627),
    "T": (-0.05, -0.4, 51.3, 8.6, 0.108, 1.525, 0.003352),
    "V": (1.08, -1.5, 71.5, 5.9, 0.140, 1.645, 0.057004),
    "W": (0.81, -3.4, 145.5, 5.4, 0.409, 2.663, 0.037977),
    "Y": (0.26, -2.3, 117.3, 6.2, 0.298, 2.368, 0.023599),
}
# Yang et al. 2010, in eighths: quarters, halves, the middle half, and three stretches of 3/4.
REGIONS = ((0, 2), (2, 4), (4, 6), (6, 8), (0, 4), (4, 8), (2, 6), (0, 6), (2, 8), (1, 7))

_MIXTURES = token_mixtures()
_RAW = np.array([PROPERTIES[residue] for residue in STANDARD])
_TOKEN_PROPERTIES = _MIXTURES @ ((_RAW - _RAW.mean(axis=0)) / _RAW.std(axis=0))
_TOKEN_CLASSES = (_MIXTURES @ [[r in group for group in CLASSES] for r in STANDARD]).argmax(axis=1)
_UNLIKE = np.triu_indices(len(CLASSES), 1)
_QUARTERS = np.linspace(0, 1, 5)


def auto_covariance(sequence: str) -> np.ndarray:
    """Each property's covariance with itself 1..30 residues on: 210 values."""
    values = _TOKEN_PROPERTIES[tokenise(sequence)]
    values -= values.mean(axis=0)
    sums = [np.einsum("ij,ij->j", values[:-lag], values[lag:]) for lag in range(1, LAGS + 1)]
    return (sums / np.maximum(1, len(values) - np.arange(1, LAGS + 1))[:, None]).ravel()


def _region_ctd(classes: np.ndarray) -> np.ndarray:
    kinds, counts = len(CLASSES), np.bincount(classes, minlength=len(CLASSES))
    steps = np.bincount(classes[:-1] * kinds + classes[1:], minlength=kinds**2).reshape(kinds, -1)
    # Where each class's first residue, its 25%, 50% and 75%, and its last one lie.
    nth = (
        np.maximum(1, counts[:, None] * _QUARTERS).astype(int) + (counts.cumsum() - counts)[:, None]
    )
    positions = np.append(0, np.argsort(classes, kind="stable") + 1)[nth * (counts > 0)[:, None]]
    length, transitions = max(1, len(classes)), (steps + steps.T)[_UNLIKE]
    return np.concatenate(
        [counts / length, transitions / max(1, length - 1), positions.ravel() / length]
    )


def ctd(sequence: str) -> np.ndarray:
    """Composition, transition and distribution of seven classes in ten regions: 630 values."""
    classes, length = _TOKEN_CLASSES[tokenise(sequence)], len(sequence)
    regions = (classes[length * start // 8 : length * stop // 8] for start, stop in REGIONS)
    return np.concatenate([_region_ctd(region) for region in regions])
