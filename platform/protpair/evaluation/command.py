"""`evaluate`."""

from typing import Literal

import numpy as np

from protpair.errors import InputError, ProtpairError
from protpair.evaluation.binary import Metrics
from protpair.evaluation.held_out import HeldOut, HeldOutPairs, HeldOutProteins, held_out
from protpair.evaluation.report import write_results
from protpair.features.descriptors import featurise_all
from protpair.formats.labels import Labelled, LabelSource, read_classes, read_labels
from protpair.formats.pairs import PairSource, read_scored_pairs
from protpair.formats.prepared import PreparedData
from protpair.formats.scores import target_of
from protpair.formats.sequences import AliasSource, SequenceSource, read_sequences
from protpair.nn.kernels.threads import thread_count
from protpair.prediction.command import ModelSource, load
from protpair.prediction.pairs import PairPredictor
from protpair.prediction.proteins import ProteinPredictor
from protpair.progress import log
from protpair.storage import PathLike, absolute, require_free

_INPUTS = {
    "ppi": "--data, or --pairs and --sequences",
    "sip": "--data, or --labels, or --positives and --negatives",
}


def _labelled_proteins(predictor: ProteinPredictor, labelled: Labelled) -> HeldOut:
    catalogue, labels = labelled.catalogue, labelled.positive
    if labels.all() or not labels.any():
        raise InputError(catalogue.source, "has one class only")
    source = predictor.profile_source(catalogue)
    features, _ = featurise_all(catalogue.sequences, source, predictor.model.order, thread_count())
    return HeldOutProteins(predictor, catalogue.sequences, features, labels, np.arange(len(labels)))


def evaluate(
    model: ModelSource,
    data: PathLike | None = None,
    *,
    part: Literal["validation", "test"] = "test",
    pairs: PairSource | None = None,
    sequences: SequenceSource | None = None,
    aliases: AliasSource = None,
    labels: LabelSource | None = None,
    positives: SequenceSource | None = None,
    negatives: SequenceSource | None = None,
    database: PathLike | None = None,
    matrices: PathLike | None = None,
    threshold: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Metrics:
    """Metrics for a part of prepared `data`, or for all of a labelled set of pairs or proteins.

    With `out`, that folder gets metrics.json and report.html.
    """
    if out is not None:
        require_free(absolute(out), "metrics.json", overwrite)
    if part not in ("validation", "test"):
        raise ProtpairError(f"part is validation or test, not {part!r}")
    predictor = load(model, database=database, matrices=matrices)
    bundle, cut, is_own = predictor.bundle, predictor.threshold(threshold), False
    wrong_inputs = ProtpairError(f"for {bundle.model.name}, give {_INPUTS[bundle.model.task]}")
    if sum(source is not None for source in (data, pairs, labels, positives)) != 1:
        raise wrong_inputs

    if data is not None:
        prepared = PreparedData(data)
        predictions = held_out(predictor, prepared, part)
        is_own = prepared.manifest["fingerprint"] == bundle.data["fingerprint"]
    elif isinstance(predictor, PairPredictor) and pairs is not None and sequences is not None:
        catalogue = read_sequences(sequences, aliases)
        table, scale = read_scored_pairs(pairs, catalogue)
        table["weight"] = 1
        predictions = HeldOutPairs(predictor, catalogue.sequences, table, target_of(scale))
    elif isinstance(predictor, ProteinPredictor) and labels is not None:
        predictions = _labelled_proteins(predictor, read_labels(labels))
    elif (
        isinstance(predictor, ProteinPredictor) and positives is not None and negatives is not None
    ):
        predictions = _labelled_proteins(predictor, read_classes(positives, negatives))
    else:
        raise wrong_inputs

    metrics = predictions.metrics(cut)
    if not is_own and (caution := predictions.caution()):
        metrics["caution"] = caution
        log.warning(caution)
    if out is not None:
        parts: dict[str, Metrics] = {part if data else "given": metrics}
        write_results(absolute(out), bundle, parts, predictions.curves(cut))
    return metrics
