"""Metrics of yes-or-no answers and of rankings, with weights. None stands for undefined.

Workers use these to validate, on hosts that may lack scikit-learn, which the tests compare with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Metrics = dict[str, Any]


def number(value: Any) -> float | None:
    """`value` as JSON can hold it."""
    return float(value) if np.isfinite(value) else None


def _rates(hits: Any, false_alarms: Any, positives: Any, negatives: Any) -> dict[str, Any]:
    misses, rejections, called = positives - hits, negatives - false_alarms, hits + false_alarms
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(called * (misses + rejections) * positives * negatives)
        return {
            "accuracy": (hits + rejections) / (positives + negatives),
            "precision": hits / called,
            "recall": hits / positives,
            "specificity": rejections / negatives,
            "f1": 2 * hits / (called + positives),
            "mcc": np.where(spread > 0, (hits * rejections - false_alarms * misses) / spread, 0),
        }


def answer_metrics(
    truth: np.ndarray, answers: np.ndarray, weights: np.ndarray | None = None
) -> Metrics:
    """Accuracy, precision, recall, specificity, F1 and MCC: all undefined with one class."""
    weights = np.ones(len(truth)) if weights is None else weights.astype(np.float64)
    groups = (truth & answers, ~truth & answers, truth, ~truth)
    rates = _rates(*(weights[group].sum() for group in groups))
    has_both = truth.any() and not truth.all()
    return {name: number(rate) if has_both else None for name, rate in rates.items()}


@dataclass(frozen=True)
class Ranking:
    """The weight of positives and of negatives at or above each distinct score, best first."""

    scores: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(
        cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> "Ranking":
        order = np.argsort(-scores)
        weights = np.ones(len(truth)) if weights is None else weights.astype(np.float64)
        truth, scores, weights = truth[order], scores[order], weights[order]
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        return cls(
            scores[last], (weights * truth).cumsum()[last], (weights * ~truth).cumsum()[last]
        )

    @classmethod
    def reweighable(
        cls, truth: np.ndarray, scores: np.ndarray
    ) -> Callable[[np.ndarray], "Ranking"]:
        """From weights to a ranking with the right `summary`, without sorting again.

        The negatives between two positives' scores are pooled, so it is no use for thresholds.
        """
        marks = np.unique(-scores[truth])
        levels = np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, "right")
        cells, count = 2 * levels + truth, 2 * len(marks) + 1

        def weighted(weights: np.ndarray) -> Ranking:
            sums = np.bincount(cells, weights, 2 * count).reshape(count, 2).cumsum(axis=0)
            return cls(-np.arange(count), sums[:, 1], sums[:, 0])

        return weighted

    @property
    def has_both_classes(self) -> bool:
        return bool(len(self.scores) and self.hits[-1] and self.false_alarms[-1])

    def rates(self) -> dict[str, np.ndarray]:
        return _rates(self.hits, self.false_alarms, self.hits[-1], self.false_alarms[-1])

    def summary(self) -> Metrics:
        if not self.has_both_classes:
            return {"auroc": None, "average_precision": None}
        recall = np.append(0, self.hits / self.hits[-1])
        fall_out = np.append(0, self.false_alarms / self.false_alarms[-1])
        precision = self.hits / np.maximum(self.hits + self.false_alarms, 1e-300)
        return {
            "auroc": float(np.trapezoid(recall, fall_out)),
            "average_precision": float((np.diff(recall) * precision).sum()),
        }

    def best_threshold(self, metric: Literal["f1", "mcc"], otherwise: float) -> float:
        """Halfway from the last score that the best cut takes to the first that it leaves."""
        if not self.has_both_classes:
            return otherwise
        best = int(np.argmax(self.rates()[metric]))
        return float(self.scores[best : best + 2].mean())
