"""Writes metrics.json and the self-contained report.html."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from protpair.evaluation.binary import Metrics
from protpair.evaluation.summary import tables
from protpair.models.bundle import Bundle
from protpair.storage import write_json, write_text

CURVES = {
    "loss": "training loss",
    "validation_mae": "validation MAE",
    "validation_auroc": "validation AUROC",
    "validation_average_precision": "validation average precision",
}


def _learning_curves(history: Sequence[Metrics]) -> str:
    """An SVG picture, in base 64."""
    from matplotlib.figure import Figure

    curves = {
        title: points
        for key, title in CURVES.items()
        if (points := [(row["epoch"], row[key]) for row in history if row.get(key) is not None])
    }
    figure = Figure(figsize=(2.8 * len(curves), 2.6), layout="constrained")
    for axes, (title, points) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        axes.plot(*zip(*points, strict=True), marker=".", color="#1f6f8b")
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("epoch")
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return base64.b64encode(picture.getvalue()).decode()


def write_results(
    folder: Path, bundle: Bundle, parts: Mapping[str, Metrics], history: Sequence[Metrics] = ()
) -> list[Path]:
    """`parts` holds the metrics of each part; the report leads with the last."""
    import jinja2

    details = {"model": bundle.model.name, "version": bundle.version, "synthetic": bundle.synthetic}
    paths = [folder / "metrics.json", folder / "report.html"]
    write_json(paths[0], details | dict(parts) | ({"history": history} if history else {}))
    *others, (part, metrics) = parts.items()
    main, *rest = tables(metrics, part)
    template = (Path(__file__).parent / "report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        bundle=bundle,
        caution=metrics.get("caution"),
        main=[main, *(tables(figures, name)[0] for name, figures in others)],
        details=rest,
        curves=_learning_curves(history) if history else None,
    )
    write_text(paths[1], page)
    return paths
