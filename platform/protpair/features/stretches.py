"""Describes the stretches of a protein that composition averages away.

Membrane helices, disordered regions, coiled coils and signal peptides are all local, and all bear
on whether a protein binds itself. The weights below are rough physical classes, not fitted.
"""

import re

import numpy as np

from protpair.features.alphabet import STANDARD, tokenise

STRETCHES = 114
# Kyte and Doolittle's scale, in the order of STANDARD.
_HYDROPATHY = [
    1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5,
    3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2,
]  # fmt: skip


def _weights(**groups: float) -> np.ndarray:
    return np.array([sum(w for g, w in groups.items() if residue in g) for residue in STANDARD])


_PROPERTIES = np.column_stack(
    [
        np.array(_HYDROPATHY) / 3,
        _weights(PSQNT=1, EKG=0.5, WFYIVLC=-1),  # disorder
        _weights(KR=1, DE=-1),  # net charge
        _weights(KRDE=1),
        _weights(AELMQKR=1, PG=-1),  # helix
        _weights(VIYFT=1),  # strand
        _weights(FWY=1),
        _weights(GAS=1),
    ]
)
_COIL_CORE = _weights(LIMV=1.5, AFYN=0.75, PGDE=-1)
_COIL_SURFACE = _weights(EKQRA=1, DSNLH=0.4, P=-2, GWFYVIC=-0.7)
_IS_CORE = np.isin(np.add.outer(np.arange(7), np.arange(7)) % 7, (0, 3))  # position, register
_MOTIFS = [
    re.compile(pattern)
    for pattern in (
        "C..C",  # zinc fingers and disulphides
        "G....GK[ST]",  # P-loop
        "G.G..[GA]",  # Rossmann fold
        "[VILF]{3}.?[GD]",  # a buried strand, then a turn
        "[HY].D[LIV]K..N",  # protein kinases
        "[WF]D",
        "G...G",  # helix packing in membranes
        "L......L......L",  # leucine zipper
        "[ST]P",  # phosphorylation
        "N[^P][ST]",  # glycosylation
        "QQQ|NNN",
        "[KR]{3}",
        "[DE]{3}",
    )
]
# Roughly how common each residue is in proteins, in percent.
_BACKGROUND = np.array([7, 5, 5, 6, 1, 4, 7, 6, 2, 6, 10, 7, 2, 4, 4, 8, 6, 1, 3, 6])


def _windows(rows: np.ndarray, width: int) -> np.ndarray:
    """The mean of every `width` rows in a row, or of all if there are fewer."""
    width = min(width, len(rows))
    sums = np.vstack([np.zeros(rows.shape[1]), rows.cumsum(axis=0)])
    return (sums[width:] - sums[:-width]) / width


def _coiled_coil(profile: np.ndarray) -> list[float]:
    """How well the family fits a heptad repeat, in its best register, over four and seven turns."""
    frequencies = _BACKGROUND * np.exp2(profile / 2)  # scores are in half bits
    frequencies /= frequencies.sum(axis=1, keepdims=True)
    core, surface = (frequencies @ weights for weights in (_COIL_CORE, _COIL_SURFACE))
    fits = np.where(_IS_CORE[np.arange(len(profile)) % 7], core[:, None], surface[:, None])
    short, long = (_windows(fits, width).max(axis=1) for width in (28, 49))
    return [short.max(), long.max(), np.quantile(short, 0.9), short.mean(), _extent(short > 0.55)]


def _extent(positions: np.ndarray) -> float:
    return np.log1p(positions.sum())


def _motifs_and_size(sequence: str) -> list[float]:
    words = np.convolve(tokenise(sequence), 32 ** np.arange(4))
    size = np.log(len(sequence))  # short and long proteins differ from the rest in their own ways
    counts = [np.log1p(len(motif.findall(sequence))) for motif in _MOTIFS]
    repeats = 1 - len(np.unique(words)) / len(words)
    return [*counts, repeats, max(size, 5.3), min(size, 6.5), abs(size - 6.2)]


def describe_stretches(sequence: str, residues: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """STRETCHES numbers. `residues` has each position's shares of the standard residues."""
    values = residues @ _PROPERTIES
    narrow, wide = _windows(values, 19), _windows(values, 60)
    extremes = [pick(means, axis=0) for means in (narrow, wide) for pick in (np.min, np.max)]
    ends = [part.mean(axis=0) for part in (values[:6], values[:25], values[:60], values[-15:])]
    local = _windows(residues, 20)
    entropy = -(local * np.log(local + 1e-9)).sum(axis=1)
    disorder = _windows(values, 31)[:, 1]
    regions = [entropy.min(), entropy.mean(), np.quantile(entropy, 0.1), (disorder > 0.3).mean()]
    regions += [_extent(narrow[:, 0] > 0.53), _extent(disorder > 0.3), _extent(disorder < 0.1)]
    regions += [_extent(disorder < 0.2)]
    favoured = _windows(profile, 40).max(axis=0)
    return np.concatenate(
        [*extremes, *ends, regions, favoured, _coiled_coil(profile), _motifs_and_size(sequence)]
    )
