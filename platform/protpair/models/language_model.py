"""A protein language model's embeddings, computed once for each sequence and kept on disk."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from protpair.errors import ProtpairError
from protpair.features import esm_files
from protpair.nn.esm import Esm
from protpair.nn.kernels.threads import thread_count
from protpair.progress import log
from protpair.storage import cache_folder, cached_file, staged

TASK_RESIDUES = {"cpu": 20_000, "cuda": 500_000}  # seconds of work: what an interruption loses
REPORT_SECONDS = 10
STORED = np.dtype("<f2")


@lru_cache(maxsize=2)
def _loaded(model: "LanguageModel", device: str) -> Esm:
    return Esm(model.folder(), device)


@dataclass(frozen=True)
class LanguageModel:
    """The fields are what manifests and bundles record. Nothing is loaded until it is needed."""

    name: str  # on the hub, or a folder
    revision: str | None
    checksum: str
    width: int

    @classmethod
    def find(cls, asked: str) -> "LanguageModel":
        """From a folder, a name on the hub, or `NAME@REVISION`."""
        name, revision, folder = esm_files.find(asked)
        return cls(name, revision, esm_files.checksum(folder), Esm.width(folder))

    @classmethod
    def recorded(cls, record: dict[str, Any]) -> "LanguageModel | None":
        """The one in a manifest or a blueprint."""
        return cls(**fields) if (fields := record.get("language_model")) else None

    @staticmethod
    def record(model: "LanguageModel | None") -> dict[str, Any]:
        return {"language_model": asdict(model)} if model else {}

    @property
    def title(self) -> str:
        """Without the path of a folder, which is nobody else's business."""
        return f"{self.name}@{self.revision}" if self.revision else Path(self.name).name

    def folder(self) -> Path:
        return esm_files.locate(self.name, self.revision, self.checksum)

    def load(self, device: str = "cpu") -> Esm:
        return _loaded(self, device if torch.cuda.is_available() else "cpu")

    def compute(self, sequences: Sequence[str], device: str = "cpu") -> np.ndarray:
        """Rounded as the cache rounds, so that a result does not depend on what was cached."""
        embeddings = self.load(device).embed(sequences)
        if not np.isfinite(embeddings).all():
            raise ProtpairError(f"the language model {self.name} gives numbers that are not finite")
        limit = np.finfo(STORED).max
        return embeddings.clip(-limit, limit).astype(STORED)

    def embeddings(
        self,
        sequences: Sequence[str],
        spread: Callable[..., Iterator[Any]] = map,
        device: str = "cpu",
        stores: bool = True,
        check: Callable[[int], None] | None = None,
    ) -> np.ndarray:
        """A row for each of the distinct `sequences`.

        `spread` maps the work over what the cache lacks. Only this process reads and writes the
        cache, so a cluster's nodes need not share it. `check` is told the residues to compute.
        """
        rows = np.empty((len(sequences), self.width), STORED)
        wanted = [at for at, text in enumerate(sequences) if not self._recall(text, rows[at])]
        if not wanted:
            return rows
        wanted.sort(key=lambda at: -len(sequences[at]))
        residues = np.cumsum([len(sequences[at]) for at in wanted])
        if check:
            check(int(residues[-1]))
        size = TASK_RESIDUES[device] * (thread_count() if spread is map else 1)
        tasks = np.split(wanted, np.flatnonzero(np.diff(residues // size)) + 1)
        if len(tasks) > 1:
            counts = f"{len(wanted):,}", self.name, f"{len(rows) - len(wanted):,}"
            log.info("Embedding %s proteins with %s; %s more are cached", *counts)
        texts = [[sequences[at] for at in task] for task in tasks]
        results = spread(partial(self.compute, device=device), texts)
        done, began = 0, time.monotonic()
        reported = began
        for task, computed in zip(tasks, results, strict=True):
            rows[task], done = computed, done + len(task)
            for at in task if stores else ():
                with staged(self.cached(sequences[at])) as draft:
                    draft.write_bytes(rows[at].tobytes())
            if (now := time.monotonic()) - reported > REPORT_SECONDS and done < len(wanted):
                share, reported = residues[done - 1] / residues[-1], now
                minutes = (now - began) * (1 / share - 1) / 60
                log.info("Embedded %.0f%%; about %.0f min to go", 100 * share, minutes + 0.5)
        return rows

    def cached(self, sequence: str) -> Path:
        return cached_file(cache_folder() / "embeddings" / self.checksum, sequence, ".f16")

    def _recall(self, sequence: str, row: np.ndarray) -> bool:
        """Fills `row` from the cache. A file cut short by a power failure counts as missing."""
        try:
            with self.cached(sequence).open("rb") as stream:
                return stream.readinto(row.data) == row.nbytes
        except FileNotFoundError:
            return False
