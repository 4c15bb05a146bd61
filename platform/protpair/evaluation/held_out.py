"""A model's predictions for labelled data that it was not trained on, and their metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from protpair.errors import InputError
from protpair.evaluation.binary import Metrics
from protpair.evaluation.pairs import choose_threshold, pair_metrics
from protpair.formats.catalogue import digests
from protpair.formats.prepared import PreparedData
from protpair.formats.scores import Target
from protpair.prediction.pairs import PairPredictor
from protpair.prediction.predictor import Predictor


class HeldOut:
    def best_threshold(self) -> float:
        raise NotImplementedError

    def metrics(self, threshold: float) -> Metrics:
        raise NotImplementedError


@dataclass
class HeldOutPairs(HeldOut):
    predictor: PairPredictor
    sequences: Sequence[str]
    pairs: pd.DataFrame
    target: Target

    def __post_init__(self) -> None:
        rows = self.pairs[["first", "second"]].to_numpy()
        places, used = pd.factorize(rows.ravel())
        places, sequences = places.reshape(-1, 2), [self.sequences[number] for number in used]
        vectors = self.predictor.vectors(sequences)
        self.predicted = self.predictor.model.predict(vectors, vectors, places)
        self.seen = self.predictor.bundle.has_seen(digests(sequences))[places].sum(axis=1)

    def best_threshold(self) -> float:
        return choose_threshold(self.pairs, self.predicted, self.target)

    def metrics(self, threshold: float) -> Metrics:
        return pair_metrics(self.pairs, self.predicted, self.seen, self.target, threshold)


def held_out(predictor: Predictor, data: PreparedData, part: str) -> HeldOut:
    model = predictor.bundle.model
    if data.task != model.task:
        raise InputError(
            data.folder, f"holds {data.task} data, and {model.name} is for {model.task}"
        )
    assert isinstance(predictor, PairPredictor)
    return HeldOutPairs(predictor, data.sequences(), data.pairs(part), data.manifest["target"])
