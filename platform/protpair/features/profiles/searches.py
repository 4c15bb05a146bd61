"""Profiles from searching a database with PSI-BLAST or MMseqs2, cached protein by protein."""

import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from protpair.errors import ProtpairError
from protpair.features.profiles import programs
from protpair.features.profiles.base import Profile, ProfileSource, count_homologues, or_blosum
from protpair.features.profiles.database import Database
from protpair.formats.pssm import read_mmseqs_matrices, read_psiblast_matrix
from protpair.storage import cache_folder, cached_file, staged


class Search(ProfileSource):
    kind: ClassVar[str]  # also the program's name

    def __init__(self, database: Database, iterations: int, evalue: float, **options: Any) -> None:
        self.database = database
        self.options = {"iterations": iterations, "evalue": evalue, **options}
        key = json.dumps([self.kind, database.checksum, self.options], sort_keys=True)
        self.cache = cache_folder() / "profiles" / hashlib.sha256(key.encode()).hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        database = {"path": str(self.database.path), "checksum": self.database.checksum}
        return {"kind": self.kind, "options": self.options, "database": database}

    def formatted_database(self) -> Path:
        return self.database.formatted(self.kind, self._format)

    def uncached(self, sequences: Sequence[str]) -> list[str]:
        return [sequence for sequence in sequences if not self._path(sequence).exists()]

    def check(self, sequences: Sequence[str]) -> None:
        if self.uncached(sequences):
            programs.require(self.kind)

    def profiles(self, sequences: Sequence[str], threads: int = 1) -> list[Profile]:
        if wanted := self.uncached(sequences):
            self._search(wanted, threads)
        return [self._load(sequence) for sequence in sequences]

    def _search(self, sequences: Sequence[str], threads: int) -> None:
        """Stores each sequence's result as soon as it is known."""
        raise NotImplementedError

    def _format(self, folder: Path) -> None:
        raise NotImplementedError

    def _path(self, sequence: str) -> Path:
        return cached_file(self.cache, sequence, ".npz")

    def _store(self, sequence: str, profile: Profile) -> None:
        with staged(self._path(sequence)) as draft:
            np.savez(draft, **profile._asdict())

    def _load(self, sequence: str) -> Profile:
        with np.load(self._path(sequence)) as stored:
            return Profile(stored["scores"], bool(stored["has_hits"]), stored["homologues"])

    @contextmanager
    def _scratch(self, sequences: Sequence[str]) -> Iterator[Path]:
        """A folder with `query.fasta`, and the formatted database under `db/`."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "db").symlink_to(self.formatted_database())
            records = (f">q{number}\n{sequence}\n" for number, sequence in enumerate(sequences))
            (folder / "query.fasta").write_text("".join(records))
            yield folder


class PsiBlast(Search):
    kind = "psiblast"
    batch_size = 10

    def _format(self, folder: Path) -> None:
        options = ["-dbtype", "prot", "-in", "sequences.fasta", "-blastdb_version", 4]
        programs.run(folder, "makeblastdb", *options, "-out", "target")

    def _search(self, sequences: Sequence[str], threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._search_one, sequences))

    def _search_one(self, sequence: str) -> None:
        evalue, iterations = self.options["evalue"], self.options["iterations"]
        with self._scratch([sequence]) as folder:
            programs.run(
                folder, "psiblast", "-query", "query.fasta", "-db", "db/target",
                "-num_iterations", iterations, "-evalue", evalue, "-inclusion_ethresh", evalue,
                "-outfmt", "6 sseqid", "-out", "hits", "-out_ascii_pssm", "matrix",
                *["-save_pssm_after_last_round"] * (iterations == 1),  # or it would write none
            )  # fmt: skip
            matrix = folder / "matrix"  # not written if there are no hits
            scores = read_psiblast_matrix(matrix, sequence) if matrix.exists() else None
        self._store(sequence, or_blosum(scores, sequence))


class Mmseqs(Search):
    kind = "mmseqs"
    batch_size = 500
    wants_whole_node = True

    def _format(self, folder: Path) -> None:
        programs.run(folder, "mmseqs", "createdb", "sequences.fasta", "target", "--dbtype", 1)
        # Otherwise each iteration of each call indexes anew, at the cost of 1,000 proteins.
        # A threshold of 0 keeps every k-mer, which searching with a profile requires.
        programs.run(folder, "mmseqs", "createindex", "target", "tmp", "--k-score", 0)

    def _search(self, sequences: Sequence[str], threads: int) -> None:
        for start in range(0, len(sequences), self.batch_size):
            self._search_batch(sequences[start : start + self.batch_size], threads)

    def _search_batch(self, sequences: Sequence[str], threads: int) -> None:
        options = self.options
        common = ["--threads", threads, "--max-seq-len", max(65535, *map(len, sequences))]
        evalues = ["-e", options["evalue"], "--e-profile", options["evalue"]]
        mapped = ["--db-load-mode", 2]  # the index is shared between calls, not read by each
        steps = [
            ["createdb", "query.fasta", "query", "--dbtype", 1, "--shuffle", 0],
            ["search", "query", "db/target", "hits", "tmp", "-a", "-s", options["sensitivity"],
             "--num-iterations", options["iterations"], *evalues, *mapped, *common],
            # Neither masked nor corrected for composition, like PSI-BLAST's.
            ["result2profile", "query", "db/target", "hits", "profiles", "--mask-profile", 0,
             "--comp-bias-corr", 0, *evalues, *mapped, *common[:2]],
            ["profile2pssm", "profiles", "matrices", "--comp-bias-corr", 0, *common],
            ["convertalis", "query", "db/target", "hits", "table", "--format-output",
             "query,fident,qcov,tcov", *mapped, *common[:2]],
        ]  # fmt: skip
        with self._scratch(sequences) as folder:
            for step in steps:
                programs.run(folder, "mmseqs", *step)
            hits = defaultdict(list)
            for name, *figures in map(str.split, (folder / "table").read_text().splitlines()):
                hits[int(name.removeprefix("q"))].append(figures)
            matrices = dict(read_mmseqs_matrices(folder / "matrices"))
        for number, sequence in enumerate(sequences):
            if number not in hits:
                self._store(sequence, or_blosum(None, sequence))
                continue
            if len(matrices.get(number, ())) != len(sequence):
                raise ProtpairError(f"mmseqs gave no whole profile for {len(sequence)} residues")
            homologues = count_homologues(*np.array(hits[number], float).T)
            self._store(sequence, Profile(matrices[number], True, homologues))


SEARCHES = {search.kind: search for search in (PsiBlast, Mmseqs)}
