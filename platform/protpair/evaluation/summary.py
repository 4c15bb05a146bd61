"""Metrics as tables, for the terminal and the report."""

from dataclasses import dataclass
from typing import Any

from protpair.evaluation.binary import Metrics

RATES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "f1": "F1",
}
HEADLINE = {"mae": "MAE", "mse": "MSE", "auroc": "AUROC", "average_precision": "average precision"}
PROTEIN_METRICS = {
    "accuracy": "ACC",
    "recall": "TPR",
    "specificity": "SPC",
    "precision": "PPV",
    "mcc": "MCC",
    "auroc": "AUC",
    "average_precision": "average precision",
}
BASELINES = {
    "svm": "SVM on moments",
    "composition": "composition alone",
    "bias": "one bias a protein",
    "median": "the training median",
}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the header first
    note: str = ""

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in self.rows
        ]
        return "\n".join(filter(None, [self.title, *lines, self.note]))


def cell(value: Any) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _with_interval(figures: Metrics, key: str) -> str:
    ends = figures["intervals"].get(key)
    return cell(figures[key]) + (f" ({'..'.join(map(cell, ends))})" if ends else "")


def _pairs_beside_baselines(metrics: Metrics) -> Table:
    rows = [["known proteins", "", *HEADLINE.values()]]
    for seen, group in {"any": metrics, **metrics["by_seen"]}.items():
        for name, figures in {"": group, **group["baselines"]}.items():
            cells = (_with_interval(figures, key) for key in HEADLINE)
            rows.append(["" if name else seen, BASELINES.get(name, "OR-RCNN"), *cells])
    return Table("Beside the baselines", rows, "95% intervals from resampling proteins.")


def _by_seen(metrics: Metrics, part: str) -> Table:
    rows = [["known proteins", "pairs", *HEADLINE.values(), "precision", "recall"]]
    for name, group in {"any": metrics, **metrics["by_seen"]}.items():
        figures = [group[key] for key in ("pairs", *HEADLINE)]
        figures += [group["at_threshold"][key] for key in ("precision", "recall")]
        rows.append([name, *map(cell, figures)])
    note = f"Precision and recall are at the threshold {metrics['threshold']:.3f}."
    if metrics["unlisted_pairs"]:
        note = (
            "MAE and MSE are of listed_score on listed pairs. The rest are for finding strong "
            f"pairs\n(≥ 700) by score among 100 times as many unlisted ones. {note}"
        )
    elif metrics["target"] == "scores":
        auroc, precision = map(cell, metrics["strong_among_listed"].values())
        note = (
            "There are no unlisted pairs to rank against. Strong pairs (≥ 700) among weaker ones: "
            f"AUROC {auroc}, average precision {precision}."
        )
    return Table(f"{part.capitalize()} pairs", rows, note)


def _sweep(title: str, label: str, key: str, records: list[Metrics]) -> Table:
    rows = [[f"{record[key]:g}", *(cell(record[name]) for name in RATES)] for record in records]
    return Table(title, [[label, *RATES.values()], *rows], "– is undefined, as with one class.")


def _beside_baselines(metrics: Metrics, part: str) -> Table:
    models = {"ZM-SLSTM": metrics} | {
        BASELINES[name]: figures for name, figures in metrics["baselines"].items()
    }
    share = metrics["positives"] / metrics["proteins"]
    always_no = {"accuracy": 1 - share, "recall": 0.0, "specificity": 1.0, "mcc": 0.0, "auroc": 0.5}
    always_no["average_precision"] = share
    rows = [["", *models, 'always "no"']]
    for key, title in PROTEIN_METRICS.items():
        cells = (_with_interval(model, key) for model in models.values())
        rows.append([title, *cells, cell(always_no.get(key))])
    title = (
        f"{part.capitalize()} proteins: {metrics['proteins']:,}, {metrics['positives']:,} positive"
    )
    note = (
        f"95% bootstrap intervals in brackets. The model's threshold is {metrics['threshold']:.3f}."
    )
    return Table(title, rows, note)


def tables(metrics: Metrics, part: str) -> list[Table]:
    """The main table, then the details."""
    if "proteins" in metrics:
        return [_beside_baselines(metrics, part)]
    return [
        _by_seen(metrics, part),
        _pairs_beside_baselines(metrics),
        _sweep("Is the confidence at least θ?", "θ", "theta", metrics["thresholds"]),
        _sweep("Sub-classifiers: is the bin above k?", "k", "k", metrics["sub_classifiers"]),
    ]
