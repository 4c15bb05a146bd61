"""A model's predictions for labelled data that it was not trained on, and their metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protpair.errors import InputError
from protpair.evaluation.binary import Metrics, Ranking
from protpair.evaluation.curves import calibration, confusion, ranking_curve
from protpair.evaluation.pair_baselines import baseline_estimates
from protpair.evaluation.pairs import as_pair_scores, choose_threshold, pair_curves, pair_metrics
from protpair.evaluation.protein_baselines import baseline_scores
from protpair.evaluation.proteins import protein_metrics
from protpair.features.profiles.sources import NAMES
from protpair.formats.catalogue import digests
from protpair.formats.prepared import PreparedData, embeddings_of, features_and_labels
from protpair.formats.scores import Target
from protpair.models.language_model import LanguageModel
from protpair.prediction.pairs import PairPredictor
from protpair.prediction.predictor import Predictor
from protpair.prediction.proteins import ProteinPredictor


class HeldOut:
    def best_threshold(self) -> float:
        raise NotImplementedError

    def metrics(self, threshold: float) -> Metrics:
        raise NotImplementedError

    def curves(self, threshold: float) -> Metrics:
        raise NotImplementedError

    def caution(self) -> str | None:
        """Why the figures may flatter, if these are not the model's own held-out data."""
        raise NotImplementedError


@dataclass
class HeldOutPairs(HeldOut):
    predictor: PairPredictor
    sequences: Sequence[str]
    pairs: pd.DataFrame
    target: Target
    embeddings: np.ndarray | None = None  # of `sequences`, if they are at hand

    def __post_init__(self) -> None:
        places, used = pd.factorize(self.pairs[["first", "second"]].to_numpy().ravel())
        places, sequences = places.reshape(-1, 2), [self.sequences[number] for number in used]
        embeddings = None if self.embeddings is None else self.embeddings[used]
        model, vectors = self.predictor.model, self.predictor.vectors(sequences, embeddings)
        self.predicted = model.predict(vectors, vectors, places)
        bundle, hashes = self.predictor.bundle, digests(sequences)
        self.seen = bundle.has_seen(hashes)[places].sum(axis=1)
        self.baselines = {
            name: as_pair_scores(*baseline_estimates(arrays, hashes, places, model.target), bins=2)
            for name, arrays in sorted(bundle.baselines.items())
        }

    def best_threshold(self) -> float:
        return choose_threshold(self.pairs, self.predicted, self.target)

    def metrics(self, threshold: float) -> Metrics:
        return pair_metrics(
            self.pairs, self.predicted, self.seen, self.target, threshold, self.baselines
        )

    def curves(self, threshold: float) -> Metrics:
        return pair_curves(self.pairs, self.predicted, self.target, threshold, self.baselines)

    def caution(self) -> str | None:
        if not (self.seen == 2).any():
            return None
        return (
            "These are not the model's own held-out pairs, so those with two known proteins may "
            "have been in its training."
        )


@dataclass
class HeldOutProteins(HeldOut):
    predictor: ProteinPredictor
    sequences: Sequence[str]
    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    embeddings: np.ndarray | None = None  # if they are at hand

    def __post_init__(self) -> None:
        if self.embeddings is None:
            self.embeddings = self.predictor.embeddings(self.sequences)
        self.scores = self.predictor.model.predict(self.features, self.embeddings).astype(
            np.float64
        )
        self.seen = int(self.predictor.bundle.has_seen(digests(self.sequences)).sum())
        self.baselines = {
            name: baseline_scores(arrays, self.features)
            for name, arrays in sorted(self.predictor.bundle.baselines.items(), reverse=True)
        }

    def best_threshold(self) -> float:
        return Ranking.of(self.labels, self.scores).best_threshold("mcc", otherwise=0.5)

    def metrics(self, threshold: float) -> Metrics:
        fitted = self.predictor.bundle.baselines
        baselines = {
            name: protein_metrics(self.labels, scores, fitted[name]["threshold"][0], self.groups)
            for name, scores in self.baselines.items()
        }
        return {
            "threshold": threshold,
            "proteins": len(self.labels),
            "positives": int(self.labels.sum()),
            "in_training": self.seen,
            "always_no_accuracy": float(1 - self.labels.mean()),
            **protein_metrics(self.labels, self.scores, threshold, self.groups),
            "baselines": baselines,
        }

    def curves(self, threshold: float) -> Metrics:
        ranked = {"model": self.scores, **self.baselines}
        return {
            "rankings": {
                name: ranking_curve(Ranking.of(self.labels, scores))
                for name, scores in ranked.items()
            },
            "calibration": calibration(self.scores, self.labels),
            "confusion": confusion(self.labels, self.scores >= threshold, 2),
        }

    def caution(self) -> str | None:
        return f"{self.seen:,} of these proteins were in training." if self.seen else None


def held_out(predictor: Predictor, data: PreparedData, part: str) -> HeldOut:
    model = predictor.bundle.model
    if data.task != model.task:
        raise InputError(
            data.folder, f"holds {data.task} data, and {model.name} is for {model.task}"
        )
    needed, stored = model.language_model, LanguageModel.recorded(data.manifest)
    has_embeddings = needed and stored and needed.checksum == stored.checksum
    if isinstance(predictor, PairPredictor):
        embeddings, target = data.embeddings() if has_embeddings else None, data.manifest["target"]
        return HeldOutPairs(predictor, data.sequences(), data.pairs(part), target, embeddings)
    assert isinstance(predictor, ProteinPredictor)
    has = NAMES[data.manifest["profiles"]["kind"]], data.manifest["settings"]["order"]
    needs = NAMES[predictor.model.profiles["kind"]], predictor.model.order
    if has != needs:
        cause = "has {} profiles with moments to order {}; the model needs {} and order {}"
        raise InputError(data.folder, cause.format(*has, *needs))
    table = data.part(part)
    sequences, groups = table["sequence"].to_pylist(), table["group"].to_numpy()
    embeddings = embeddings_of(table) if has_embeddings else None
    return HeldOutProteins(predictor, sequences, *features_and_labels(table), groups, embeddings)
