"""The pictures of a run's report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from protpair.evaluation.binary import Metrics
from protpair.evaluation.curves import best_epoch
from protpair.evaluation.drawing import (
    COLOURS,
    GREY,
    Picture,
    legend,
    panels,
    plot_rankings,
    plot_records,
)
from protpair.evaluation.summary import BASELINES, HEADLINE, RATES

LEARNING_CURVES = {
    "loss": "training loss",
    "validation_mae": "validation MAE",
    "validation_auroc": "validation AUROC",
    "validation_average_precision": "validation average precision",
}


def learning_curves(history: Sequence[Metrics]) -> Picture:
    keys = [key for key in LEARNING_CURVES if any(row.get(key) is not None for row in history)]
    kept = best_epoch(history)["epoch"]
    figure, all_axes = panels(len(keys), 2.8, 2.6)
    for axes, key in zip(all_axes, keys, strict=True):
        plot_records(axes, history, "epoch", key)
        axes.axvline(kept, linestyle=":", color=GREY)
        axes.set(xlabel="epoch", ylabel=LEARNING_CURVES[key])
    return Picture("Learning curves", figure, f"The dotted line is epoch {kept}, which was kept.")


def by_known_proteins(metrics: Metrics, name: str) -> Picture:
    groups, keys = metrics["by_seen"], ("mae", "auroc", "average_precision")
    figure, all_axes = panels(len(keys))
    for axes, key in zip(all_axes, keys, strict=True):
        for order, baseline in enumerate(["", *metrics["baselines"]]):
            style = {"color": COLOURS[order], "label": BASELINES.get(baseline, name)}
            points = []
            for place, group in enumerate(groups.values()):
                figures, at = group["baselines"].get(baseline, group), place + 0.17 * (order - 1)
                if figures[key] is not None:
                    points.append((at, figures[key]))
                    axes.vlines(at, *figures["intervals"].get(key, (np.nan,) * 2), COLOURS[order])
            axes.plot(*np.reshape(points, (-1, 2)).T, "o", **style)
        labels = [f"{seen}\n{group['pairs']:,} pairs" for seen, group in groups.items()]
        axes.set_xticks(range(len(groups)), labels)
        axes.set(xlabel="known proteins", ylabel=HEADLINE[key], xlim=(-0.5, len(groups) - 0.5))
    legend(figure, all_axes[0])
    note = "Bars are 95% intervals from resampling proteins. The baselines read no sequence."
    return Picture("By known proteins, beside the baselines", figure, note)


def rankings(curves: Metrics, threshold: float, name: str) -> Picture:
    figure, (roc, precision_recall, sweep) = panels(3)
    plot_rankings(roc, precision_recall, {BASELINES.get(k, name): v for k, v in curves.items()})
    legend(figure, roc)
    for key, line in {"precision": "-", "recall": "--", "f1": ":"}.items():
        own = curves["model"]
        sweep.plot(own["threshold"], own[key], line, color=COLOURS[0], label=RATES[key])
    sweep.axvline(threshold, color=GREY, linewidth=1)
    sweep.set(title="Threshold sweep", xlabel="threshold on score", ylim=(0, 1.03))
    sweep.legend(frameon=False, fontsize=9)
    return Picture("Ranking by score", figure, "The grey line is the model's threshold.")


def _plot_confusion(axes: Any, counts: np.ndarray, is_binned: bool) -> None:
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    image = axes.imshow(shares.T, cmap="Blues", origin="lower", extent=(0, 1, 0, 1), vmin=0)
    axes.set(xlabel="true", ylabel="predicted")
    if is_binned:
        axes.set_title("Predicted against true bins")
        axes.figure.colorbar(image)
        return
    axes.set(title="Answers at the threshold", xticks=[0.25, 0.75], yticks=[0.25, 0.75])
    axes.set(xticklabels=["no", "yes"], yticklabels=["no", "yes"])
    for (true, said), count in np.ndenumerate(counts):
        colour = "white" if shares[true, said] > 0.6 * shares.max() else "black"
        axes.text(0.25 + true / 2, 0.25 + said / 2, f"{count:,}", ha="center", color=colour)


def agreement(curves: Metrics, metrics: Metrics) -> Picture:
    is_binned, points = metrics.get("target") == "scores", curves["calibration"]
    figure, (calibration, confusion, *sweep) = panels(2 + is_binned, 3.4)
    calibration.plot([0, 1], [0, 1], ":", color=GREY)
    errors = 1.96 * np.array(points["error"])
    calibration.errorbar(points["predicted"], points["actual"], errors, marker=".")
    column, truth = ("listed_score", "true score") if is_binned else ("score", "share of positives")
    calibration.set(title="Calibration", xlabel=column, ylabel=truth)
    _plot_confusion(confusion, np.array(curves["confusion"]), is_binned)
    for axes in sweep:
        for key, title in RATES.items():
            plot_records(axes, metrics["thresholds"], "theta", key, label=title)
        axes.set(title="Is the confidence ≥ θ?", xlabel="θ")
        axes.legend(frameon=False, fontsize=8)
    note = "Calibration has a point for each tenth of the scale, ± 1.96 standard errors."
    note += " Shades are shares of each true bin. Listed pairs only." * is_binned
    return Picture("Predictions against the truth", figure, note)


def pictures(
    name: str, metrics: Metrics, curves: Metrics, history: Sequence[Metrics]
) -> list[Picture]:
    drawn = [by_known_proteins(metrics, name)] if "by_seen" in metrics else []
    if curves["rankings"]["model"]:
        drawn.append(rankings(curves["rankings"], metrics["threshold"], name))
    drawn.append(agreement(curves, metrics))
    return [*drawn, learning_curves(history)] if history else drawn
