"""Groups related proteins, and divides labelled ones into stratified parts, a group at a time."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from protpair.datasets.pair_keys import draws
from protpair.features.alphabet import tokenise
from protpair.features.profiles import programs
from protpair.progress import log

WORD = 7
SHARED_WORDS = 0.25  # one residue in ten changed, evenly spaced, still leaves 0.3 of the words
BLOCK_PROTEINS = 1000
CLUSTER_COVER = 0.5  # of both sequences; with less, shared domains chain a proteome together


def _words(sequence: str) -> np.ndarray:
    tokens = tokenise(sequence.ljust(WORD, "X")).astype(np.int64)
    return np.unique(np.convolve(tokens, 32 ** np.arange(WORD), "valid"))


def near_identical_groups(sequences: Sequence[str]) -> np.ndarray:
    """A group number for each sequence. Two are linked if they share enough of the shorter's words.

    That joins every pair of 90% identity, fragments included, and many down to about 82%.
    """
    from scipy import sparse

    words = [_words(sequence) for sequence in sequences]
    counts = np.array([len(own) for own in words])
    columns = np.unique(np.concatenate(words), return_inverse=True)[1]
    has = sparse.csr_array(
        (np.ones(len(columns), np.int32), columns, np.append(0, counts.cumsum()))
    )
    holders, links = has.T.tocsr(), []
    for start in range(0, len(sequences), BLOCK_PROTEINS):
        shared = (has[start : start + BLOCK_PROTEINS] @ holders).tocoo()
        fewest = np.minimum(counts[shared.row + start], counts[shared.col])
        shared.data = shared.data >= SHARED_WORDS * fewest
        shared.eliminate_zeros()
        links.append(shared)
    return sparse.csgraph.connected_components(sparse.vstack(links), directed=False)[1]


def _mmseqs_links(sequences: Sequence[str], identity: float) -> np.ndarray:
    """Rows of a cluster's representative and a member."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        records = (f">{number}\n{sequence}\n" for number, sequence in enumerate(sequences))
        (folder / "all.fasta").write_text("".join(records))
        # Connected components of one search: greedy clusters would leave relatives in two of them.
        programs.run(
            folder, "mmseqs", "easy-cluster", "all.fasta", "out", "tmp", "--dbtype", 1,
            "--min-seq-id", identity, "-c", CLUSTER_COVER, "--cov-mode", 0, "-s", 6,
            "--cluster-mode", 1, "--single-step-clustering", 1, "--max-seqs", 300,
            "--max-seq-len", max(65535, *map(len, sequences)),
        )  # fmt: skip
        return np.loadtxt(folder / "out_cluster.tsv", int, ndmin=2)


def cluster_groups(sequences: Sequence[str], identity: float) -> np.ndarray:
    """MMseqs2's clusters, joined by the near-identical fragments that cover too little for it."""
    from scipy import sparse

    log.info("Clustering %s proteins with MMseqs2", f"{len(sequences):,}")
    near = near_identical_groups(sequences)
    first, second = near[_mmseqs_links(sequences, identity)].T
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (near.max() + 1,) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][near]


def split_groups(
    groups: np.ndarray, labels: np.ndarray, digests: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Each protein's place in `shares`. A group goes to the part that lacks its classes most."""
    members = np.zeros((groups.max() + 1, 2))
    np.add.at(members, (groups, labels.astype(int)), 1)
    lots = np.ones(len(members))
    np.minimum.at(lots, groups, draws(seed, digests))
    # The lowest of n draws is put back on a uniform scale, so that size does not decide the order.
    lots = 1 - (1 - lots) ** members.sum(axis=1)
    is_bulky = members.sum(axis=1) > len(groups) / 100  # placed first, while there is room
    quotas = np.outer(shares, members.sum(axis=0))
    filled, places = np.zeros_like(quotas), np.empty(len(members), int)
    for group in np.lexsort((lots, ~is_bulky)):
        # Ties go by the group's lot, or the largest part would always take the first group.
        room = (1 - filled / quotas) @ members[group]
        places[group] = np.argmax(
            room + 1e-9 * np.cos(1e6 * lots[group] * np.arange(1, len(shares) + 1))
        )
        filled[places[group]] += members[group]
    return places[groups]
