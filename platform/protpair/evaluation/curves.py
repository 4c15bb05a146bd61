"""The points that the report's pictures are drawn from, few enough to keep in metrics.json."""

from collections.abc import Sequence

import numpy as np

from protpair.evaluation.binary import Metrics, Ranking
from protpair.formats.scores import to_bins

POINTS = 100
CALIBRATION_GROUPS = 10


def validations(history: Sequence[Metrics]) -> list[Metrics]:
    return [epoch for epoch in history if "validation_error" in epoch]


def best_epoch(history: Sequence[Metrics]) -> Metrics:
    """The record of the epoch that is kept; empty before the first validation."""
    return min(validations(history), key=lambda epoch: epoch["validation_error"], default={})


def _rounded(**series: np.ndarray) -> Metrics:
    return {name: np.nan_to_num(values).round(5).tolist() for name, values in series.items()}


def ranking_curve(ranking: Ranking) -> Metrics:
    """Rates at thresholds that are evenly spread in recall, in fall-out and in score."""
    if not ranking.has_both_classes:
        return {}
    rising = ranking.hits, ranking.false_alarms, -ranking.scores
    places = np.unique(
        [np.searchsorted(each, np.linspace(each[0], each[-1], POINTS)) for each in rising]
    )
    rates = {name: values[places] for name, values in ranking.rates().items()}
    return _rounded(
        threshold=ranking.scores[places],
        fall_out=1 - rates["specificity"],
        **{name: rates[name] for name in ("recall", "precision", "f1")},
    )


def calibration(predicted: np.ndarray, actual: np.ndarray) -> Metrics:
    """The mean prediction and the mean truth in each tenth of 0..1, with the standard error."""
    places = to_bins(predicted, CALIBRATION_GROUPS)
    groups = [places == place for place in np.unique(places)]
    return _rounded(
        predicted=np.array([predicted[rows].mean() for rows in groups]),
        actual=np.array([actual[rows].mean() for rows in groups]),
        error=np.array([actual[rows].std() / np.sqrt(rows.sum()) for rows in groups]),
        count=np.array([rows.sum() for rows in groups]),
    )


def confusion(actual: np.ndarray, predicted: np.ndarray, classes: int) -> list[list[int]]:
    """Counts, with a row for each true class and a column for each predicted one."""
    cells = np.bincount(actual.astype(int) * classes + predicted, minlength=classes**2)
    return cells.reshape(classes, classes).tolist()
