"""Metrics of self-interaction predictions, with bootstrap intervals."""

import numpy as np

from protpair.evaluation.binary import Metrics, Ranking, answer_metrics

RESAMPLES = 500


def _figures(labels: np.ndarray, scores: np.ndarray, cut: float, weights: np.ndarray) -> Metrics:
    figures = answer_metrics(labels, scores >= cut, weights)
    return figures | Ranking.of(labels, scores, weights).summary()


def protein_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, groups: np.ndarray
) -> Metrics:
    """Each metric, and under `intervals` its 95% range when whole groups are resampled."""
    groups = np.unique(groups, return_inverse=True)[1]
    random, count = np.random.default_rng(0), groups.max() + 1
    order = np.argsort(-scores)  # sorted once, so that each resample's sort is quick
    labels, scores, groups = labels[order], scores[order], groups[order]
    figures = _figures(labels, scores, threshold, np.ones(len(labels)))
    resampled = [
        _figures(labels, scores, threshold, np.bincount(drawn, minlength=count)[groups])
        for drawn in (random.integers(count, size=count) for _ in range(RESAMPLES))
    ]
    intervals = {}
    for name in figures:
        if values := [sample[name] for sample in resampled if sample[name] is not None]:
            intervals[name] = np.quantile(values, [0.025, 0.975]).tolist()
    return figures | {"intervals": intervals}
