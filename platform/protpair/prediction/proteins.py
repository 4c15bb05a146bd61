"""Scores for self-interaction."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from protpair.errors import ProtpairError
from protpair.features.descriptors import featurise_all
from protpair.features.profiles.base import ProfileSource
from protpair.features.profiles.sources import source_for_model
from protpair.formats.catalogue import Catalogue
from protpair.formats.pairs import PairSource
from protpair.models.bundle import Bundle
from protpair.models.zm_slstm import ZmSlstm
from protpair.nn.kernels.threads import thread_count
from protpair.prediction.predictor import Predictor
from protpair.prediction.spreading import Spread
from protpair.storage import PathLike


class ProteinPredictor(Predictor):
    def __init__(
        self, bundle: Bundle, database: PathLike | None = None, matrices: PathLike | None = None
    ) -> None:
        super().__init__(bundle)
        self.database, self.matrices = database, matrices

    @property
    def model(self) -> ZmSlstm:
        assert isinstance(self.bundle.model, ZmSlstm)
        return self.bundle.model

    def profile_source(self, catalogue: Catalogue) -> ProfileSource:
        source = source_for_model(self.model.profiles, catalogue, self.database, self.matrices)
        source.check(catalogue.sequences)
        return source

    def batches(
        self,
        catalogue: Catalogue,
        pairs: PairSource | None = None,
        threshold: float | None = None,
        skip_missing: bool = False,
        spread: Spread = map,
    ) -> Iterator[pa.RecordBatch]:
        if pairs is not None:
            raise ProtpairError("this model scores single proteins, so it takes no pairs")
        return iter([self.table(catalogue, catalogue.names, self.threshold(threshold), spread)])

    def table(
        self, catalogue: Catalogue, names: list[str], cut: float | np.ndarray, spread: Spread = map
    ) -> pa.RecordBatch:
        """One row for each of the catalogue's records, under `names`."""
        source = self.profile_source(catalogue)
        embeddings = self.embeddings(catalogue.sequences, spread)
        features, has_hits = featurise_all(
            catalogue.sequences, source, self.model.order, thread_count(), spread
        )
        numbers = np.array([catalogue.numbers[name] for name in catalogue.names])
        score = self.model.predict(features, embeddings).astype(np.float64)[numbers]
        used, trained_on = source.describe(), self.model.profiles
        checksums = [each.get("database", {}).get("checksum") for each in (used, trained_on)]
        notes = {
            "no hits: scored on BLOSUM62 rows": ~has_hits[numbers] & (used["kind"] != "blosum"),
            "profile may be from another database than in training": np.array(
                checksums[0] != checksums[1]
            ),
        }
        table = {
            "protein": pa.array(names, pa.string()),
            "score": score,
            "interacts": score >= cut,
            "note": self.notes(self.is_unusual_length(catalogue.lengths[numbers]), notes),
        }
        return pa.record_batch(table)
