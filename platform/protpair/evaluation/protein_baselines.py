"""What ZM-SLSTM is compared with: the paper's SVM, and one on composition alone.

A fitted baseline is a few arrays. They go into the bundle, so that any later evaluation has them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from protpair.evaluation.binary import Ranking
from protpair.features.descriptors import blocks

Arrays = dict[str, np.ndarray]
BLOCK_PROTEINS = 2000


def _affine(function: Callable[[np.ndarray], np.ndarray], columns: slice, width: int) -> Arrays:
    """An affine function of some columns, as a matrix and a shift for the whole feature vector."""
    points = function(np.vstack([np.zeros(width), np.eye(width)])[:, columns]).reshape(
        width + 1, -1
    )
    return {"shift": points[0], "matrix": points[1:] - points[0]}


def _fit_svm(
    svm: Any, reduce: Any, columns: slice, features: np.ndarray, labels: np.ndarray
) -> Arrays:
    svm.fit(reduce.fit_transform(features[:, columns]), labels)
    return _affine(reduce.transform, columns, features.shape[1]) | {
        "support": svm.support_vectors_.astype(np.float32),
        "weights": svm.dual_coef_[0],
        "gamma": np.array([svm.gamma]),
    }


def baseline_scores(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    from sklearn.metrics.pairwise import rbf_kernel

    points = features @ arrays["matrix"] + arrays["shift"]
    pieces = np.split(points, range(BLOCK_PROTEINS, len(points), BLOCK_PROTEINS))
    kernels = (rbf_kernel(piece, arrays["support"], arrays["gamma"][0]) for piece in pieces)
    return np.concatenate([kernel @ arrays["weights"] for kernel in kernels])


def fit_baselines(
    train: tuple[np.ndarray, np.ndarray], validation: tuple[np.ndarray, np.ndarray], order: int
) -> dict[str, Arrays]:
    """Each takes (features, labels). Like the model, a baseline gets the best validation MCC."""
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, StandardScaler
    from sklearn.svm import SVC

    features, labels = train[0].astype(np.float64), train[1]
    moments, composition = (blocks(order)[name] for name in ("moments", "composition"))
    pca = PCA(min(150, len(features) - 1, moments.stop), svd_solver="full")
    recipes = {
        # Scaled to 0..1, as is usual for LIBSVM. On wider inputs the paper's γ zeroes the kernel.
        "svm": (
            SVC(C=0.5, gamma=0.6),
            make_pipeline(StandardScaler(), pca, MinMaxScaler()),
            moments,
        ),
        # On yeast validation data this equals extra trees, and beats logistic regression.
        "composition": (SVC(gamma=0.02, class_weight="balanced"), StandardScaler(), composition),
    }
    baselines = {}
    for name, recipe in recipes.items():
        arrays = _fit_svm(*recipe, features, labels)
        ranking = Ranking.of(validation[1], baseline_scores(arrays, validation[0]))
        baselines[name] = arrays | {"threshold": np.array([ranking.best_threshold("mcc", 0)])}
    return baselines
