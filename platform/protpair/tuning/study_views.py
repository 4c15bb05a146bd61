"""The tables and figures of studies."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from protpair.evaluation.binary import Metrics
from protpair.evaluation.drawing import Picture, legend, panels, plot_rankings, plot_records
from protpair.evaluation.held_out import HeldOutPairs, held_out
from protpair.evaluation.pairs import headline
from protpair.evaluation.summary import BASELINES, HEADLINE, PROTEIN_METRICS, RATES
from protpair.models.or_rcnn import PLACE_IN_BIN
from protpair.prediction.command import load
from protpair.tuning.trial import Trial

Results = Mapping[str, list[Trial]]  # each arm's finished trials, one a fold
Rows = dict[str, list[Metrics]]  # each row's figures, one set a fold
EQUATIONS = {"middle": "middle (Eq. 6)", "lower": "lower (Eq. 1)", "upper": "upper (Eq. 2)"}
IN_FIGURE_2 = ("OR-RCNN", "R-RCNN", "RF-AC", "RF-CTD")


def _figures(test: Metrics, target: str) -> Metrics:
    """A row. The first figure is the one that the study is judged by, and has its interval."""
    if target == "scores":
        row = {title: test[key] for key, title in HEADLINE.items() if key != "auroc"}
        classifiers = test.get("sub_classifiers", [])
        quarters = [
            classifiers[(len(classifiers) + 1) * n // 4 - 1] for n in (1, 2, 3) if classifiers
        ]
        row |= {f"f{f['k']} {title}": f[key] for key, title in RATES.items() for f in quarters}
    elif target == "labels":
        row = {title: test["at_threshold"][key] for key, title in RATES.items()}
        row |= {HEADLINE[key]: test[key] for key in ("auroc", "average_precision")}
    else:
        row = {"AUC": None} | {title: test[key] for key, title in PROTEIN_METRICS.items()}
    ends = test["intervals"].get({"scores": "mae", "labels": "accuracy"}.get(target, "auroc"))
    return row | dict(zip(("low", "high"), ends or (None, None), strict=True))


def _target(trial: Trial) -> str:
    return trial.data.manifest.get("target", "proteins")


def _row(trial: Trial) -> Metrics:
    return _figures(trial.results()["test"], _target(trial))


def by_arm(results: Results) -> Rows:
    return {arm: list(map(_row, trials)) for arm, trials in results.items()}


def _baselines(results: Results) -> Rows:
    """Those that the first arm's bundles hold."""
    rows: Rows = {}
    for trial in next(iter(results.values())):
        for name, figures in trial.results()["test"]["baselines"].items():
            rows.setdefault(BASELINES[name], []).append(_figures(figures, _target(trial)))
    return rows


def beside_baselines(results: Results) -> Rows:
    return by_arm(results) | _baselines(results)


def by_fold(results: Results) -> Rows:
    [folds] = by_arm(results).values()
    rows = {f"fold {number}": [row] for number, row in enumerate(folds, 1)}
    return rows | {"all folds": folds} | _baselines(results)


def by_sub_classifier(results: Results) -> Rows:
    rows: Rows = {}
    for trial in next(iter(results.values())):
        for rates in trial.results()["test"]["sub_classifiers"]:
            row = {title: rates[key] for key, title in RATES.items()}
            rows.setdefault(f"f{rates['k']}", []).append(row)
    return rows


def by_equation(results: Results) -> Rows:
    """One model's votes, turned into scores in each way."""
    rows: Rows = {}
    for trial in next(iter(results.values())):
        test = held_out(load(trial.folder), trial.data, "test")
        assert isinstance(test, HeldOutPairs)
        votes, bins = test.predicted.above.sum(axis=1), test.predictor.model.bins
        for name, title in EQUATIONS.items():
            predicted = test.predicted._replace(listed_score=(votes + PLACE_IN_BIN[name]) / bins)
            errors = headline(test.pairs, predicted, "scores")
            rows.setdefault(title, []).append({"MAE": errors["mae"], "MSE": errors["mse"]})
    return rows


def summarised(rows: Rows) -> pd.DataFrame:
    """Means over the folds. With several, `sd` takes the place of the first figure's interval."""
    table = {}
    for name, folds in rows.items():
        figures = pd.DataFrame(folds, dtype=float)
        row = figures.mean()
        if len(folds) > 1:
            row = row.drop(["low", "high"], errors="ignore")
            row["sd"] = figures.iloc[:, 0].std()
        table[name] = row.to_dict()
    frame = pd.DataFrame(table).T.dropna(axis=1, how="all")
    spread = frame.columns.intersection(["low", "high", "sd"])
    return frame[list(dict.fromkeys([frame.columns[0], *spread, *frame.columns]))]


def _plot_column(axes: Any, table: pd.DataFrame, column: str) -> None:
    places, values = -np.arange(len(table)), table[column]
    axes.plot(values, places, "o")
    if column == table.columns[0] and "low" in table:
        axes.hlines(places, table["low"], table["high"])
    if column == table.columns[0] and "sd" in table:
        axes.hlines(places, values - table["sd"], values + table["sd"])
    axes.set(yticks=places, yticklabels=table.index, xlabel=f"test {column}")
    axes.margins(y=0.6 / len(table))
    axes.locator_params("x", nbins=4)


def draw_arms(results: Results) -> Picture:
    figure, (figures, curves) = panels(2, 4.6, 3.2)
    table = summarised(by_arm(results))
    _plot_column(figures, table, table.columns[0])
    for arm, trials in results.items():
        if history := trials[0].record()["history"]:
            plot_records(curves, history, "epoch", "validation_error", label=arm)
    curves.set(xlabel="epoch", ylabel="validation error")
    curves.legend(frameon=False, fontsize=9)
    return Picture("", figure, "Bars are as in the table. With folds, curves are of the first.")


def draw_sub_classifiers(results: Results) -> Picture:
    figure, (axes,) = panels(1, 7, 3.4)
    table = summarised(by_sub_classifier(results))
    for column in table.columns.intersection(list(RATES.values())):
        axes.plot(range(1, len(table) + 1), table[column], marker=".", label=column)
    axes.set(
        xlabel="k, of “is the bin above k?”", xticks=range(1, len(table) + 1, 1 + len(table) // 25)
    )
    legend(figure, axes)
    return Picture("", figure)


def draw_equations(results: Results) -> Picture:
    figure, all_axes = panels(2, 4, 2)
    table = summarised(by_equation(results))
    for axes, column in zip(all_axes, ("MAE", "MSE"), strict=True):
        _plot_column(axes, table, column)
    return Picture("", figure)


def _mean_over_folds(sweeps: Iterable[list[Metrics]]) -> pd.DataFrame:
    return pd.concat(pd.DataFrame(sweep, dtype=float) for sweep in sweeps).groupby("theta").mean()


def draw_thresholds(results: Results) -> Picture:
    figure, (overall, *all_axes) = panels(1 + len(RATES), 3.6, 3.1)
    table = summarised(beside_baselines(results))
    _plot_column(overall, table, table.columns[0])
    for arm in (arm for arm in IN_FIGURE_2 if arm in results):
        sweep = _mean_over_folds(trial.results()["test"]["thresholds"] for trial in results[arm])
        for axes, (key, title) in zip(all_axes, RATES.items(), strict=True):
            axes.plot(sweep[key], marker=".", label=arm)
            axes.set(xlabel="θ", ylabel=title)
    legend(figure, all_axes[0])
    return Picture("", figure, "The curves are for the question “is the confidence at least θ?”.")


def draw_rankings(results: Results) -> Picture:
    figure, (roc, precision_recall) = panels(2, 4.2, 4)
    rankings = {arm: trials[0].results()["curves"]["rankings"] for arm, trials in results.items()}
    curves = {arm: each.pop("model") for arm, each in rankings.items()}
    curves |= {BASELINES[name]: curve for name, curve in next(iter(rankings.values())).items()}
    plot_rankings(roc, precision_recall, curves)
    legend(figure, roc)
    return Picture("", figure, "With folds, curves are of the first.")
