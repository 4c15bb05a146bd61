"""Writes the training shards: one row for each protein, with its sequence and its partners."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from protpair.datasets.links import LinkStore, as_links
from protpair.datasets.pair_keys import contains, directed_keys, ends, keys_of, reversed_keys
from protpair.datasets.pair_splits import TRAIN, Split
from protpair.formats.prepared import EMBEDDING, as_column


@dataclass(frozen=True)
class ShardWriter:
    store: LinkStore
    split: Split
    negatives: pd.DataFrame  # sampled for a table of positives, so not in the store
    proteins: pd.DataFrame  # `ids` and `sequence`, indexed by number in the store
    embeddings: np.ndarray | None  # a row for each of `proteins`
    folder: Path

    def __call__(self, bucket: int) -> tuple[Counter[str], int]:
        """Writes a bucket's shard. Returns counts of its pairs, and a checksum of its rows."""
        parts = self.split.parts
        reserved = self._leaving(bucket, pd.concat([parts["validation"], parts["test"]]))
        negatives = self._leaving(bucket, self.negatives)
        links = self.store.directed(bucket)
        links = np.concatenate([links, as_links(negatives, np.zeros(len(negatives)))])
        links = links.take(np.argsort(links["key"]))

        first, second = ends(links["key"])
        is_known = self.split.protein_parts == TRAIN
        reasons = {
            "held_out": contains(reserved, links["key"]),
            "held_out_protein": ~(is_known[first] & is_known[second]),
            "length": ~(self.store.fits[first] & self.store.fits[second]),
        }
        keep, once, counts = np.ones(len(links), bool), first <= second, Counter[str]()
        for reason, applies in reasons.items():
            counts[reason] = int((keep & applies & once).sum())
            keep &= ~applies
        keys, scores = links["key"][keep], links["score"][keep]
        within_cap = contains(self._leaving(bucket, parts["train"]), keys)
        counts["train"] = int((within_cap & once[keep]).sum())
        counts["train_beyond_cap"] = int((~within_cap & once[keep]).sum())

        numbers = self.proteins.index.to_numpy()
        here = numbers % self.store.buckets == bucket
        starts = np.append(directed_keys(numbers[here], np.array(0)), np.iinfo(np.int64).max)

        def lists(sorted_keys: np.ndarray, values: np.ndarray | None = None) -> pa.Array:
            if values is None:
                values = np.searchsorted(numbers, ends(sorted_keys)[1]).astype(np.int32)
            return pa.LargeListArray.from_arrays(np.searchsorted(sorted_keys, starts), values)

        table = pa.table(
            {
                "protein": np.flatnonzero(here).astype(np.int32),
                "ids": pa.array(self.proteins["ids"][here], pa.list_(pa.string())),
                "sequence": pa.array(self.proteins["sequence"][here].tolist(), pa.string()),
                "partners": lists(keys),
                "scores": lists(keys, scores),
                "within_cap": lists(keys, within_cap),
                "reserved": lists(reserved),
            }
        )
        if self.embeddings is not None:
            table = table.append_column(EMBEDDING, as_column(self.embeddings[here]))
        if len(table):
            parquet.write_table(table, self.folder / f"part-{bucket:03}.parquet")
        return counts, _checksum(table)

    def _leaving(self, bucket: int, pairs: pd.DataFrame) -> np.ndarray:
        """The sorted keys of `pairs`, in whichever directions leave a protein of `bucket`."""
        keys = keys_of(pairs)
        keys = np.concatenate([keys, reversed_keys(keys)])
        return np.unique(keys[ends(keys)[0] % self.store.buckets == bucket])


def _checksum(table: pa.Table) -> int:
    """A sum over rows, so that it does not depend on how they were divided into shards."""
    columns = [table[name] for name in ("partners", "scores", "within_cap")]
    total = 0
    for sequence, *lists in zip(table["sequence"].to_pylist(), *columns, strict=True):
        content = [values.values.to_numpy(zero_copy_only=False).tobytes() for values in lists]
        total += int.from_bytes(hashlib.sha256(b"".join([sequence.encode(), *content])).digest())
    return total
