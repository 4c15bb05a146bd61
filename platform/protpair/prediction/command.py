"""`load` and `predict`."""

import pandas as pd
import torch

from protpair import tracking
from protpair.formats.pairs import PairSource
from protpair.formats.sequences import AliasSource, SequenceSource, read_sequences
from protpair.formats.tables import check_output, write_table
from protpair.models.bundle import Bundle, load_bundle
from protpair.prediction.pairs import PairPredictor
from protpair.prediction.predictor import Predictor, to_frame
from protpair.storage import PathLike

ModelSource = PathLike | Bundle | Predictor
PREDICTORS: dict[str, type[Predictor]] = {"ppi": PairPredictor}


def load(model: ModelSource) -> Predictor:
    """The model in a bundle folder, a run's folder or at an MLflow address, on a GPU if any."""
    if isinstance(model, Predictor):
        return model
    if isinstance(model, Bundle):
        bundle = model
    elif tracking.is_address(model):
        with tracking.fetched_bundle(str(model)) as folder:
            bundle = load_bundle(folder)
    else:
        bundle = load_bundle(model)
    if torch.cuda.is_available():
        bundle.model.cuda()
    return PREDICTORS[bundle.model.task](bundle)


def predict(
    model: ModelSource,
    sequences: SequenceSource,
    pairs: PairSource | None = None,
    *,
    out: PathLike | None = None,
    aliases: AliasSource = None,
    threshold: float | None = None,
    skip_missing: bool = False,
) -> pd.DataFrame | None:
    """One row for each input row: as a DataFrame, or streamed to `out` ("-": standard output)."""
    check_output(out, sequences, pairs, aliases)
    batches = load(model).batches(
        read_sequences(sequences, aliases), pairs, threshold, skip_missing
    )
    return to_frame(batches) if out is None else write_table(batches, out)
