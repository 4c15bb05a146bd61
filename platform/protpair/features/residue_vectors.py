"""A vector for each of the 20 standard residues."""

from collections.abc import Sequence

import numpy as np

from protpair.features.alphabet import STANDARD

CLASSES = ("AGV", "ILFP", "YMTS", "HNQW", "RK", "DE", "C")
SKIPGRAM_WIDTH = 5
SKIPGRAM_RESIDUES = 1_000_000  # 10,000 for each of the 100 numbers learned
WIDTHS = {
    "skipgram": SKIPGRAM_WIDTH,
    "classes": len(CLASSES),
    "onehot": len(STANDARD),
    "joined": SKIPGRAM_WIDTH + len(CLASSES),
}


def skipgram(sequences: Sequence[str], seed: int) -> np.ndarray:
    """Standardised skip-gram vectors from a seeded sample of `sequences`."""
    from gensim.models import Word2Vec

    order = np.random.default_rng(seed).permutation(len(sequences))
    residues = np.cumsum([len(sequences[number]) for number in order])
    sample = order[: np.searchsorted(residues, SKIPGRAM_RESIDUES) + 1]
    model = Word2Vec(
        [list(STANDARD)] + [list(sequences[number]) for number in sample],
        vector_size=SKIPGRAM_WIDTH,
        sg=1,
        window=3,
        shrink_windows=False,
        negative=5,
        min_count=1,
        sample=0,  # with 20 words all are frequent, and subsampling would drop most of the text
        epochs=1,
        workers=1,  # more would make the result depend on thread timing
        seed=seed,
    )
    # The raw vectors share one large direction; what tells residues apart is the small remainder.
    vectors = model.wv[list(STANDARD)]
    return (vectors - vectors.mean(axis=0)) / vectors.std(axis=0) / np.sqrt(SKIPGRAM_WIDTH)


def residue_vectors(kind: str, sequences: Sequence[str], seed: int) -> np.ndarray:
    """One row for each residue of STANDARD. `sequences` is the skip-gram's corpus."""
    parts = []
    if kind == "onehot":
        parts.append(np.eye(len(STANDARD)))
    if kind in ("skipgram", "joined"):
        parts.append(skipgram(sequences, seed))
    if kind in ("classes", "joined"):
        parts.append(np.array([[residue in group for group in CLASSES] for residue in STANDARD]))
    return np.hstack(parts).astype(np.float32)
