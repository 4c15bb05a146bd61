"""Residues as tokens: 0 is padding, and 1..26 are the letters A..Z."""

import string

import numpy as np

from protpair.formats.pssm import COLUMN_ORDER

STANDARD = COLUMN_ORDER
STANDS_FOR = {"U": "C", "O": "K", "B": "DN", "Z": "EQ", "J": "IL", "X": STANDARD}


def tokenise(sequence: str) -> np.ndarray:
    return np.frombuffer(sequence.encode("ascii"), np.uint8) - np.uint8(ord("A") - 1)


def spell(tokens: np.ndarray) -> str:
    return (tokens + np.uint8(ord("A") - 1)).tobytes().decode("ascii")


def token_mixtures() -> np.ndarray:
    """Each token's shares of the standard residues, (27, 20): a rare letter is their average."""
    mixtures = np.zeros((27, len(STANDARD)), np.float32)
    for token, letter in enumerate(string.ascii_uppercase, 1):
        residues = STANDS_FOR.get(letter, letter)
        mixtures[token, [STANDARD.index(residue) for residue in residues]] = 1 / len(residues)
    return mixtures
