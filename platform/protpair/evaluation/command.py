"""`evaluate`."""

from typing import Literal

from protpair.errors import ProtpairError
from protpair.evaluation.binary import Metrics
from protpair.evaluation.held_out import HeldOut, HeldOutPairs, held_out
from protpair.evaluation.report import write_results
from protpair.formats.pairs import PairSource, read_scored_pairs
from protpair.formats.prepared import PreparedData
from protpair.formats.scores import target_of
from protpair.formats.sequences import AliasSource, SequenceSource, read_sequences
from protpair.prediction.command import ModelSource, load
from protpair.prediction.pairs import PairPredictor
from protpair.progress import log
from protpair.storage import PathLike, absolute, require_free


def evaluate(
    model: ModelSource,
    data: PathLike | None = None,
    *,
    part: Literal["validation", "test"] = "test",
    pairs: PairSource | None = None,
    sequences: SequenceSource | None = None,
    aliases: AliasSource = None,
    threshold: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Metrics:
    """Metrics for a part of prepared `data`, or for every row of scored or labelled `pairs`.

    With `out`, that folder gets metrics.json and report.html.
    """
    if out is not None:
        require_free(absolute(out), "metrics.json", overwrite)
    if part not in ("validation", "test"):
        raise ProtpairError(f"part is validation or test, not {part!r}")
    predictor = load(model)
    bundle, cut, trained_on = predictor.bundle, predictor.threshold(threshold), None
    predictions: HeldOut
    if data is not None and pairs is None:
        prepared = PreparedData(data)
        predictions, trained_on = (
            held_out(predictor, prepared, part),
            prepared.manifest["fingerprint"],
        )
    elif data is None and pairs is not None and sequences is not None:
        assert isinstance(predictor, PairPredictor)
        catalogue = read_sequences(sequences, aliases)
        table, scale = read_scored_pairs(pairs, catalogue)
        table["weight"] = 1
        predictions = HeldOutPairs(predictor, catalogue.sequences, table, target_of(scale))
    else:
        raise ProtpairError("give --data, or --pairs and --sequences")
    metrics = predictions.metrics(cut)
    if trained_on != bundle.data["fingerprint"] and "2" in metrics.get("by_seen", {}):
        metrics["caution"] = (
            "These are not the model's own held-out pairs, so those with two known proteins may "
            "have been in its training."
        )
        log.warning(metrics["caution"])
    if out is not None:
        write_results(absolute(out), bundle, {part if data else "given": metrics})
    return metrics
