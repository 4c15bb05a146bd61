"""A protein as one vector: moments, composition, a summary of its profile, and its stretches."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from protpair.features.alphabet import STANDARD, token_mixtures, tokenise
from protpair.features.profiles.base import HOMOLOGUE_KINDS, Profile, ProfileSource, blosum_rows
from protpair.features.stretches import STRETCHES, describe_stretches
from protpair.features.zernike import orders, zernike_moments
from protpair.progress import log

COMPOSITION = len(STANDARD) + 1
SUMMARY = 2 * len(STANDARD) + 10 + HOMOLOGUE_KINDS
_MIXTURES = token_mixtures()


def blocks(order: int) -> dict[str, slice]:
    """Where each kind of feature lies in the vector."""
    moments = len(orders(order))
    return {
        "moments": slice(0, moments),
        "composition": slice(moments, moments + COMPOSITION),
        "all": slice(0, moments + COMPOSITION + SUMMARY + STRETCHES),
    }


def _summary(sequence: str, profile: Profile) -> np.ndarray:
    """Each column's mean and spread, how far the rows are from BLOSUM62's, and the hits."""
    scores = profile.scores.astype(np.float32)
    moved = np.abs(scores - blosum_rows(sequence)).mean(axis=1)
    rows = np.quantile([moved, scores.std(axis=1)], [0.1, 0.3, 0.5, 0.7, 0.9], axis=1)
    columns = [scores.mean(axis=0), scores.std(axis=0)]
    return np.concatenate([*columns, rows.ravel(), np.log1p(profile.homologues)])


def _beside_moments(sequence: str, profile: Profile) -> np.ndarray:
    residues = _MIXTURES[tokenise(sequence)]
    composition = np.append(residues.mean(axis=0), np.log(len(sequence)))
    return np.concatenate(
        [
            composition,
            _summary(sequence, profile),
            describe_stretches(sequence, residues, profile.scores),
        ]
    )


def featurise(
    sequences: Sequence[str], source: ProfileSource, order: int, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each sequence's vector, and whether the search for its profile had hits."""
    profiles = source.profiles(sequences, threads)
    others = list(map(_beside_moments, sequences, profiles))
    moments = zernike_moments([profile.scores for profile in profiles], order)
    has_hits = np.array([profile.has_hits for profile in profiles])
    return np.hstack([moments, others], dtype=np.float32), has_hits


def featurise_all(
    sequences: Sequence[str],
    source: ProfileSource,
    order: int,
    threads: int,
    spread: Callable[..., Iterator[Any]] = map,
) -> tuple[np.ndarray, np.ndarray]:
    """`featurise` in batches of the size that suits the source, which `spread` maps it over."""
    count = -(-len(sequences) // source.batch_size)
    cuts = np.linspace(0, len(sequences), count + 1, dtype=int)
    batches = [sequences[start:stop] for start, stop in itertools.pairwise(cuts)]
    work, results = partial(featurise, source=source, order=order, threads=threads), []
    for done, result in zip(cuts[1:], spread(work, batches), strict=True):
        results.append(result)
        if count > 1 and len(results) % max(1, count // 50) == 0:
            log.info("Profiles: %s of %s", f"{done:,}", f"{len(sequences):,}")
    features, has_hits = map(np.concatenate, zip(*results, strict=True))
    return features, has_hits
