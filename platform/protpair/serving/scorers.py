"""Answers a batch of checked requests with one model. Ray plays no part here."""

import itertools
from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from pydantic_core import to_json

from protpair.features.alphabet import STANDARD
from protpair.features.descriptors import featurise
from protpair.features.profiles.base import ProfileSource
from protpair.features.profiles.sources import NAMES
from protpair.formats.catalogue import Catalogue, digests
from protpair.formats.tables import decoded
from protpair.prediction.pairs import Encoded, PairPredictor
from protpair.prediction.predictor import Predictor
from protpair.serving.messages import ModelCard, Query, Reply


class VectorCache:
    """One model's vectors for the proteins used most recently, by sequence."""

    def __init__(self, predictor: PairPredictor, capacity: int, counts: Counter[str]) -> None:
        self.predictor, self.capacity, self.counts = predictor, capacity, counts
        self._vectors: OrderedDict[int, np.ndarray] = OrderedDict()

    def vectors(self, sequences: Sequence[str], keys: list[int]) -> torch.Tensor:
        """For distinct `sequences`, whose digests are `keys`."""
        held = self._vectors
        new = {key: text for key, text in zip(keys, sequences, strict=True) if key not in held}
        if new:
            vectors = self.predictor.vectors(list(new.values())).cpu().numpy()
            held.update(zip(new, map(np.copy, vectors), strict=True))  # a view would hold them all
        for key in keys:
            held.move_to_end(key)
        found = np.array([held[key] for key in keys]).reshape(-1, self.predictor.model.width)
        while len(held) > self.capacity:
            held.popitem(last=False)
        self.counts.update(cache_hits=len(keys) - len(new), cache_misses=len(new))
        return torch.as_tensor(found, dtype=torch.float32, device=self.predictor.model.device)


class Scorer:
    def __init__(self, predictor: Predictor, registry: str | None) -> None:
        self.predictor, self.bundle = predictor, predictor.bundle
        self.name = {
            "name": self.bundle.model.name,
            "version": self.bundle.version,
            "registry": registry,
        }
        self.counts = Counter[str]()

    def warm_up(self) -> None:
        """Loads the kernels, or compiles them, before the first request has to wait for that."""
        raise NotImplementedError

    def take_counts(self) -> Counter[str]:
        """What has been counted since the last call."""
        taken = +self.counts
        self.counts.clear()
        return taken

    def card(self) -> ModelCard:
        def brief(metrics: dict[str, Any]) -> dict[str, Any]:
            return {
                key: brief(value) if isinstance(value, dict) else value
                for key, value in metrics.items()
                if key not in ("sub_classifiers", "thresholds")
            }

        data, language_model = self.bundle.data, self.bundle.model.language_model
        return ModelCard(
            **self.name,  # type: ignore[arg-type]
            synthetic=self.bundle.synthetic,
            target=data.get("target", "labels"),
            threshold=self.bundle.threshold,
            length_range=self.bundle.length_range,
            trained_on=list(data["sources"].values()),
            profiles=NAMES[data["profiles"]["kind"]] if "profiles" in data else None,
            language_model=language_model.title if language_model else None,
            test=brief(self.bundle.metrics["test"]),
        )

    def answer(self, queries: Sequence[Query]) -> list[Reply]:
        counts = [len(query.names if query.pairs is None else query.pairs) for query in queries]
        cuts = np.repeat([self.predictor.threshold(query.threshold) for query in queries], counts)
        table = decoded(self._table(queries, cuts))
        self.counts.update(predictions=len(table))
        rows = iter(table.to_pylist())
        return [
            Reply(
                200,
                to_json({"model": self.name, "predictions": list(itertools.islice(rows, count))}),
            )
            for count in counts
        ]

    def _table(self, queries: Sequence[Query], thresholds: np.ndarray) -> pa.RecordBatch:
        """The rows of all `queries`, one after another."""
        raise NotImplementedError


class PairScorer(Scorer):
    predictor: PairPredictor

    def __init__(
        self, predictor: PairPredictor, registry: str | None, cached_proteins: int
    ) -> None:
        super().__init__(predictor, registry)
        self.cache = VectorCache(predictor, cached_proteins, self.counts)

    def warm_up(self) -> None:
        self.answer([Query(["a"], [STANDARD], None, np.zeros((1, 2), int))])
        self.counts.clear()

    def _table(self, queries: Sequence[Query], thresholds: np.ndarray) -> pa.RecordBatch:
        places: dict[str, int] = {}
        rows = np.array(
            [places.setdefault(text, len(places)) for query in queries for text in query.sequences],
            int,
        )
        keys, lengths = digests(places), np.array([len(text) for text in places], int)
        proteins = Encoded(
            pa.array([name for query in queries for name in query.names], pa.string()),
            rows,
            self.bundle.has_seen(keys).astype(np.int8)[rows],
            self.predictor.is_unusual_length(lengths)[rows],
            self.cache.vectors(list(places), keys.tolist()),
        )
        starts = itertools.accumulate((len(query.names) for query in queries), initial=0)
        pairs = [query.pairs + start for query, start in zip(queries, starts, strict=False)]  # type: ignore[operator]
        return self.predictor.table(proteins, np.concatenate(pairs), thresholds)


class ProteinScorer(Scorer):
    predictor: Any  # a ProteinPredictor

    def warm_up(self) -> None:
        features, _ = featurise([STANDARD], ProfileSource(), self.predictor.model.order)
        self.predictor.model.predict(features, self.predictor.embeddings([STANDARD]))

    def _table(self, queries: Sequence[Query], thresholds: np.ndarray) -> pa.RecordBatch:
        texts = (text for query in queries for text in query.sequences)
        catalogue = Catalogue.numbered(texts, "request")
        names = [name for query in queries for name in query.names]
        return self.predictor.table(catalogue, names, thresholds)
