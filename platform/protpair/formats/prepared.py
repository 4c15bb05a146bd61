"""A folder that `prepare` wrote. docs/formats.md describes it."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from protpair.errors import InputError
from protpair.storage import PathLike, absolute, read_versioned, require_free, write_json

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SHARDS = "proteins"
EMBEDDING = "embedding"


def fingerprint(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in pieces)).hexdigest()[:16]


def require_replaceable(folder: Path, overwrite: bool) -> None:
    """Refuses a folder in use, and one where overwriting would take anything but prepared data."""
    require_free(folder, MANIFEST, overwrite)
    own = {MANIFEST, SHARDS, "validation.parquet", "test.parquet"}
    for path in folder.glob("[!.]*"):
        if path.name not in own:
            raise InputError(folder, f"also holds {path.name}, which overwriting would delete")


def write_manifest(folder: Path, content: dict[str, Any]) -> None:
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.parquet"))
    write_json(folder / MANIFEST, {"format_version": FORMAT_VERSION, **content, "files": files})


def as_column(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _as_matrix(column: pa.ChunkedArray) -> np.ndarray:
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)


def features_and_labels(proteins: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Of rows of self-interaction data."""
    return _as_matrix(proteins["features"]), proteins["label"].to_numpy()


def embeddings_of(proteins: pa.Table) -> np.ndarray:
    """With no columns if the data was prepared without a language model."""
    if EMBEDDING in proteins.column_names:
        return _as_matrix(proteins[EMBEDDING])
    return np.empty((len(proteins), 0))


class PreparedData:
    def __init__(self, folder: PathLike) -> None:
        self.folder = absolute(folder)
        self.manifest = read_versioned(self.folder, MANIFEST, "prepared data", FORMAT_VERSION)
        for name in self.manifest["files"]:
            try:
                parquet.read_metadata(self.folder / name)
            except (OSError, pa.ArrowInvalid):
                cause = "is missing or damaged; run `prepare` again"
                raise InputError(self.folder / name, cause) from None

    def __repr__(self) -> str:
        return f"PreparedData({str(self.folder)!r})"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def task(self) -> str:
        return self.manifest["task"]

    @property
    def shard_paths(self) -> list[str]:
        names = self.manifest["files"]
        return [str(self.folder / name) for name in names if name.startswith(f"{SHARDS}/")]

    def proteins(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The shards' rows, in order of their `protein` number."""
        wanted = None if columns is None else ["protein", *columns]
        return parquet.read_table(self.shard_paths, columns=wanted).sort_by("protein")

    def sequences(self) -> list[str]:
        return self.proteins(["sequence"])["sequence"].to_pylist()

    def embeddings(self) -> np.ndarray:
        """Of data that was prepared with a language model."""
        return _as_matrix(self.proteins([EMBEDDING])[EMBEDDING])

    def part(self, name: str) -> pa.Table:
        """The rows of the validation or the test part."""
        return parquet.read_table(self.folder / f"{name}.parquet")

    def pairs(self, part: str) -> pd.DataFrame:
        """The validation or test pairs: `first`, `second`, `score` (NaN if unlisted), `weight`."""
        return self.part(part).to_pandas()
