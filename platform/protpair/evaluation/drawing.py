"""What the pictures of reports, searches and studies share."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from protpair.evaluation.binary import Metrics

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#8a949c"


@dataclass(frozen=True)
class Picture:
    title: str
    figure: Figure
    note: str = ""

    @property
    def svg(self) -> str:
        text = io.StringIO()
        self.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}"


def panels(count: int, width: float = 3.2, height: float = 3.0) -> tuple[Figure, list[Any]]:
    """A figure of `count` panels, in rows of at most four."""
    rows = -(-count // 4)
    columns = -(-count // rows)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_prop_cycle(color=COLOURS)
        each.tick_params(labelsize=9)
    return figure, axes


def legend(figure: Figure, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=9)


def plot_records(axes: Any, records: Sequence[Metrics], x: str, y: str, **style: Any) -> None:
    points = [(record[x], record[y]) for record in records if record.get(y) is not None]
    axes.plot([x for x, _ in points], [y for _, y in points], **{"marker": "."} | style)


def plot_rankings(roc: Any, precision_recall: Any, curves: Mapping[str, Metrics]) -> None:
    for name, curve in curves.items():
        if curve:
            roc.plot([0, *curve["fall_out"]], [0, *curve["recall"]], label=name)
            precision_recall.step(
                [0, *curve["recall"]], [curve["precision"][0], *curve["precision"]], where="pre"
            )
    roc.plot([0, 1], [0, 1], ":", color=GREY)
    roc.set(title="ROC", xlabel="1 − specificity", ylabel="recall")
    precision_recall.set(
        title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(0, 1.03)
    )
