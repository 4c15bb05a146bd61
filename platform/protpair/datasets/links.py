"""The steps of `prepare ppi` that touch every link. Each runs as a Ray Data task.

Links are shuffled through files, a bucket at a time, so that memory does not follow the size of
the network. Proteins are numbered by their sequence's hash, and a protein's bucket is its number
modulo the count of buckets.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from protpair.datasets.pair_keys import contains, draws, ends, pair_keys, pair_table, reversed_keys
from protpair.errors import InputError
from protpair.formats.catalogue import MISSING, Catalogue
from protpair.formats.pairs import PairReader, PairSource
from protpair.formats.scores import Scale, target_of, to_bins, to_unit
from protpair.settings.schema import PpiDataSettings

LINK = np.dtype([("key", "<i8"), ("score", "<f4")])


def as_links(keys: np.ndarray, scores: np.ndarray) -> np.ndarray:
    links = np.empty(len(keys), LINK)
    links["key"], links["score"] = keys, scores
    return links


@dataclass(frozen=True)
class Merged:
    """What merging one bucket found."""

    sample: pd.DataFrame  # its candidates for the capped sample, with their `bin` and `draw`
    proteins: np.ndarray
    pairs: int
    dropped: Counter[str]


@dataclass(frozen=True)
class LinkStore:
    folder: Path
    buckets: int
    settings: PpiDataSettings
    digests: np.ndarray  # ascending, one for each protein
    fits: np.ndarray  # whether each protein's length is in the training range

    def read(self, source: PairSource, catalogue: Catalogue) -> tuple[Scale, int, int, list[str]]:
        """Deals the file into buckets. Returns its scale, rows, rows lost, and ids not found."""
        reader = PairReader(source, catalogue, scored=True)
        numbers = np.searchsorted(self.digests, catalogue.digests)
        rows, lost = 0, 0
        missing: dict[str, None] = {}
        for chunk_number, chunk in enumerate(reader):
            assert chunk.scores is not None
            first, second = chunk.proteins[chunk.rows].T
            found = (first != MISSING) & (second != MISSING)
            keys = pair_keys(numbers[first[found]], numbers[second[found]])
            self._deal("read", chunk_number, as_links(keys, chunk.scores[found]))
            rows, lost = rows + len(found), lost + int((~found).sum())
            missing |= dict.fromkeys(chunk.missing)
        if rows == 0:
            raise InputError(reader.name, "holds no pair")
        return reader.scale, rows, lost, list(missing)

    def merge(self, bucket: int, scale: Scale) -> Merged:
        """Keeps each pair once with its highest score, filters, bins and samples."""
        links = self._collect("read", bucket)
        order = np.argsort(links["key"])
        keys = links["key"][order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        keys, scores = keys[starts], np.maximum.reduceat(links["score"][order], starts)
        scores = to_unit(scores, scale)
        dropped = Counter({"repeat_or_reverse": len(links) - len(keys)})

        first, second = ends(keys)
        is_scored = target_of(scale) == "scores"
        if is_scored:
            is_self, fits = first == second, self.fits[first] & self.fits[second]
            dropped["self_pair"] = int(is_self.sum())
            dropped["length"] = int((~is_self & ~fits).sum())
            keys, scores = keys[fits & ~is_self], scores[fits & ~is_self]
            first, second = ends(keys)
        np.save(self._merged_path("keys", bucket), keys)
        np.save(self._merged_path("scores", bucket), scores)
        other_way = first != second
        self._deal("reversed", bucket, as_links(reversed_keys(keys[other_way]), scores[other_way]))

        sample = pair_table(keys, scores).assign(
            bin=to_bins(scores, self.settings.bins if is_scored else 2),
            draw=draws(self.settings.seed, self.digests[first], self.digests[second]),
        )
        proteins = np.flatnonzero(np.bincount(np.concatenate([first, second])))
        return Merged(self.capped(sample, scale), proteins, len(keys), dropped)

    def capped(self, sample: pd.DataFrame, scale: Scale) -> pd.DataFrame:
        """Each bin's pairs with the lowest draws, in that order. Labelled pairs all stay."""
        sample = sample.sort_values("draw", ignore_index=True)
        if target_of(scale) == "labels":
            return sample
        return sample.groupby("bin").head(self.settings.bin_cap).reset_index(drop=True)

    def is_listed(self, keys: np.ndarray) -> np.ndarray:
        listed = np.zeros(len(keys), bool)
        for bucket, here in self._by_bucket(keys):
            merged = np.load(self._merged_path("keys", bucket), mmap_mode="r")
            listed[here] = contains(merged, keys[here])
        return listed

    def directed(self, bucket: int) -> np.ndarray:
        """Every merged link that leaves a protein of `bucket`."""
        merged = [np.load(self._merged_path(name, bucket)) for name in ("keys", "scores")]
        return np.concatenate([as_links(*merged), self._collect("reversed", bucket)])

    def _merged_path(self, name: str, bucket: int) -> Path:
        return self.folder / f"{name}-{bucket}.npy"

    def _by_bucket(self, keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        buckets = (ends(keys)[0] % self.buckets).astype(np.uint8)
        counts = np.bincount(buckets, minlength=self.buckets)
        yield from enumerate(np.split(np.argsort(buckets, kind="stable"), np.cumsum(counts)[:-1]))

    def _deal(self, stage: str, writer: int, links: np.ndarray) -> None:
        for bucket, here in self._by_bucket(links["key"]):
            folder = self.folder / f"{stage}-{bucket}"
            folder.mkdir(parents=True, exist_ok=True)
            links.take(here).tofile(folder / str(writer))

    def _collect(self, stage: str, bucket: int) -> np.ndarray:
        paths = (self.folder / f"{stage}-{bucket}").iterdir()
        return np.concatenate([np.fromfile(path, LINK) for path in paths])
