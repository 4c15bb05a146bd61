"""Metrics of self-interaction predictions, with bootstrap intervals."""

import numpy as np

from protpair.evaluation.binary import Metrics, Ranking, answer_metrics
from protpair.evaluation.intervals import bootstrap

RESAMPLES = 500


def protein_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, groups: np.ndarray
) -> Metrics:
    """Each metric, and under `intervals` its 95% range when whole groups are resampled."""
    groups = np.unique(groups, return_inverse=True)[1]
    count, ranking = groups.max() + 1, Ranking.reweighable(labels, scores)

    def figures(drawn: np.ndarray) -> Metrics:
        weights = drawn[groups]
        return answer_metrics(labels, scores >= threshold, weights) | ranking(weights).summary()

    return figures(np.ones(count)) | {"intervals": bootstrap(figures, count, RESAMPLES)}
