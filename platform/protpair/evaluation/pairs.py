"""Metrics of pair predictions. `pairs` tables have `score`, NaN if unlisted, and `weight`."""

import numpy as np
import pandas as pd

from protpair.evaluation.binary import Metrics, Ranking, answer_metrics
from protpair.formats.scores import STRONG, TOLERANCE, Target, to_bins
from protpair.models.or_rcnn import PairScores

UNLISTED_PER_STRONG = 100
THETAS = [step / 10 for step in range(1, 10)]


def _search(
    pairs: pd.DataFrame, predicted: PairScores, target: Target
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Truth, scores and weights of what `score` is for: positives, or strong among unlisted."""
    scores, weights = pairs["score"].to_numpy(), pairs["weight"].to_numpy(np.float64)
    if target == "labels":
        return scores > 0.5, predicted.score, weights
    strong, unlisted = scores >= STRONG - TOLERANCE, np.isnan(scores)
    share = UNLISTED_PER_STRONG * strong.sum() / (weights[unlisted].sum() or 1)
    used = strong | unlisted
    return strong[used], predicted.score[used], np.where(strong, 1, weights * share)[used]


def choose_threshold(pairs: pd.DataFrame, predicted: PairScores, target: Target) -> float:
    ranking = Ranking.of(*_search(pairs, predicted, target))
    return ranking.best_threshold("mcc" if target == "labels" else "f1", otherwise=0.5)


def _confidence(predicted: PairScores) -> np.ndarray:
    return np.where(np.isnan(predicted.listed_score), predicted.score, predicted.listed_score)


def headline(pairs: pd.DataFrame, predicted: PairScores, target: Target) -> Metrics:
    """MAE and MSE over listed pairs, with AUROC and average precision."""
    listed = pairs["score"].notna().to_numpy()
    estimates = predicted.score if target == "labels" else _confidence(predicted)
    errors = (estimates - pairs["score"].to_numpy(np.float64))[listed]
    return {
        "mae": float(np.abs(errors).mean()) if listed.any() else None,
        "mse": float(np.square(errors).mean()) if listed.any() else None,
        **Ranking.of(*_search(pairs, predicted, target)).summary(),
    }


def _metrics(pairs: pd.DataFrame, predicted: PairScores, target: Target, cut: float) -> Metrics:
    truth, scores, weights = _search(pairs, predicted, target)
    listed = pairs["score"].notna().to_numpy()
    actual = pairs["score"].to_numpy()[listed]
    estimates = (predicted.score if target == "labels" else _confidence(predicted))[listed]
    above = predicted.above[listed]
    bins = to_bins(actual, above.shape[1] + 1)
    metrics = {
        "pairs": int(listed.sum()),
        "positives": int(truth.sum()),
        "unlisted_pairs": int((~listed).sum()),
        **headline(pairs, predicted, target),
        "at_threshold": answer_metrics(truth, scores >= cut, weights),
        "sub_classifiers": [
            {"k": k, **answer_metrics(bins >= k, answers)} for k, answers in enumerate(above.T, 1)
        ],
        "thresholds": [
            {
                "theta": theta,
                **answer_metrics(*(v >= theta - TOLERANCE for v in (actual, estimates))),
            }
            for theta in THETAS
        ],
    }
    if target == "scores":
        strong = actual >= STRONG - TOLERANCE
        metrics["strong_among_listed"] = Ranking.of(strong, predicted.score[listed]).summary()
    return metrics


def pair_metrics(
    pairs: pd.DataFrame, predicted: PairScores, seen: np.ndarray, target: Target, threshold: float
) -> Metrics:
    """Every metric, for all pairs and under `by_seen` for those with 2, 1 and 0 known proteins."""
    groups = {str(count): seen == count for count in (2, 1, 0)}
    return {
        "target": target,
        "threshold": threshold,
        **_metrics(pairs, predicted, target, threshold),
        "by_seen": {
            name: _metrics(
                pairs[rows], PairScores(*(f[rows] for f in predicted)), target, threshold
            )
            for name, rows in groups.items()
            if pairs["score"][rows].notna().any()
        },
    }
