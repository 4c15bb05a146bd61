"""A generated example with planted signal, for the demo and the tests. It is not biology."""

import itertools
from pathlib import Path

import numpy as np

from protpair.features.alphabet import STANDARD
from protpair.storage import write_text

FAMILIES = 8
MOTIFS = ("WCHMW", "YYCWH", "HMFWC", "CWYMH", "MHHCY", "FWMYC", "WWYHF", "CCMFH")
BACKGROUND = [residue for residue in STANDARD if residue not in "WCHMYF"]


def planted_sequence(random: np.random.Generator, motif: str, length: int) -> str:
    """Random residues, with `motif` about once in 25."""
    residues = list(random.choice(BACKGROUND + list(STANDARD), length))
    for start in range(0, length - 24, 25):
        at = start + random.integers(20)
        residues[at : at + len(motif)] = motif
    return "".join(residues)


def write_fasta(path: Path, sequences: dict[str, str]) -> Path:
    write_text(path, "".join(f">{name} synthetic\n{text}\n" for name, text in sequences.items()))
    return path


def write_network(folder: Path, proteins: int = 240, seed: int = 0) -> tuple[Path, Path]:
    """Writes links and sequences in STRING's formats, and returns their paths.

    A protein carries the motif of one of eight families. Families 0 and 1, 2 and 3 and so on bind
    strongly; a few other pairs of families have weaker links, and the rest have none.
    """
    random = np.random.default_rng(seed)
    names = [f"SYN{number:04}" for number in range(proteins)]
    sequences = {
        name: planted_sequence(random, MOTIFS[number % FAMILIES], int(random.integers(60, 180)))
        for number, name in enumerate(names)
    }
    levels = {(0, 1): 930, (2, 3): 880, (4, 5): 830, (6, 7): 780}
    levels |= {(0, 2): 530, (1, 5): 430, (3, 6): 330, (4, 7): 230}
    lines = ["protein1 protein2 combined_score"]
    for first, second in itertools.combinations(range(proteins), 2):
        low, high = sorted((first % FAMILIES, second % FAMILIES))
        if (low, high) in levels:
            score = int(np.clip(random.normal(levels[low, high], 20), 150, 999))
            lines += [
                f"{names[a]} {names[b]} {score}" for a, b in [(first, second), (second, first)]
            ]
    write_text(folder / "links.txt", "\n".join(lines) + "\n")
    return folder / "links.txt", write_fasta(folder / "proteins.fasta", sequences)


def write_classes(folder: Path, proteins: int = 600, seed: int = 0) -> tuple[Path, Path]:
    """Writes positives and negatives as FASTA. One in five is positive, by a leucine zipper."""
    random = np.random.default_rng([seed, 1])
    classes: dict[str, dict[str, str]] = {"positives": {}, "negatives": {}}
    for number in range(proteins):
        residues = random.choice(list(STANDARD), random.integers(80, 240))
        if number % 5 == 0:
            middle = residues[len(residues) // 4 : -len(residues) // 4]
            middle[::7], middle[3::7], middle[4::7] = "L", "L", "E"
        classes["negatives" if number % 5 else "positives"][f"SELF{number:04}"] = "".join(residues)
    positives, negatives = (write_fasta(folder / f"{n}.fasta", s) for n, s in classes.items())
    return positives, negatives
