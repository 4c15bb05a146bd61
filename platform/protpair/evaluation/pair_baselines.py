"""What every pair model is set beside: two predictors that never read a sequence.

Like those for self-interaction, they are a few arrays that go into the bundle.
"""

import numpy as np
import pandas as pd

from protpair.evaluation.protein_baselines import Arrays
from protpair.formats.scores import Target

SHRINKAGE = 1.5  # a protein's bias is pulled to zero as if by two more pairs


def fit_pair_baselines(pairs: pd.DataFrame, digests: np.ndarray) -> dict[str, Arrays]:
    """`pairs` are the training pairs, and `digests` has one entry for each protein number."""
    from scipy import sparse
    from scipy.sparse.linalg import lsqr

    capped = pairs[pairs["within_cap"]]
    ends, scores = capped[["first", "second"]].to_numpy(), capped["score"].to_numpy(np.float64)
    rows = np.repeat(np.arange(len(ends)), 2)
    design = sparse.csr_array((np.ones(ends.size), (rows, ends.ravel())), (len(ends), len(digests)))
    biases = lsqr(design, scores - scores.mean(), damp=SHRINKAGE)[0]
    degrees = np.bincount(pairs[["first", "second"]].to_numpy().ravel(), minlength=len(digests))
    known = np.flatnonzero(degrees)
    return {
        "median": {"level": np.median(scores, keepdims=True)},
        "bias": {
            "level": scores.mean(keepdims=True),
            "digests": digests[known].view(np.int64),
            "biases": biases[known],
            "degrees": degrees[known],
        },
    }


def baseline_estimates(
    arrays: Arrays, digests: np.ndarray, pairs: np.ndarray, target: Target
) -> tuple[np.ndarray, np.ndarray]:
    """A score and a confidence for each row of `pairs`, which holds places in `digests`."""
    confidence = np.full(len(pairs), arrays["level"][0])
    if "biases" not in arrays:
        return confidence, confidence
    # A new protein is at -1, where it finds no bias and the usual number of partners.
    places = pd.Index(arrays["digests"]).get_indexer(digests.view(np.int64))[pairs]
    confidence = (confidence + np.append(arrays["biases"], 0)[places].sum(axis=1)).clip(0, 1)
    if target == "labels":
        return confidence, confidence
    degrees = np.append(arrays["degrees"], np.median(arrays["degrees"]))
    listed = -np.expm1(-degrees[places].prod(axis=1) / degrees.sum())  # in a rewired network
    return listed * confidence, confidence
