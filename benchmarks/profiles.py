"""MMseqs2 beside PSI-BLAST: the cost of a protein, and how alike their profiles are."""

import argparse
import os
import tempfile
from collections.abc import Sequence

import numpy as np

import machine
from protpair.features.profiles.base import Profile, blosum_rows
from protpair.features.profiles.searches import Search
from protpair.features.profiles.sources import source_for_data
from protpair.features.zernike import zernike_moments
from protpair.formats.labels import read_classes
from protpair.settings.schema import SipDataSettings


def search(source: Search, sequences: Sequence[str]) -> tuple[list[Profile], float]:
    """The profiles, and the core-seconds a protein. Formatting the database is not counted."""
    if len(source.uncached(sequences)) < len(sequences):
        raise SystemExit("Some profiles are cached already: give --cache a new folder.")
    source.formatted_database()
    before = sum(os.times()[:4])
    profiles = source.profiles(sequences, machine.threads())
    return profiles, (sum(os.times()[:4]) - before) / len(sequences)


def correlations(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> str:
    values = [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(ours, theirs, strict=True)]
    return f"median {np.median(values):.3f}, lowest {min(values):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", required=True)
    parser.add_argument("--cache", help="a new folder to keep the profiles in")
    options = parser.parse_args()
    catalogue = read_classes(*machine.yeast_classes()).catalogue
    proteome = [text for text in catalogue.sequences if 50 <= len(text) <= 5000]
    chosen = np.random.default_rng(0).choice(len(proteome), 50, replace=False)
    sample, results = [proteome[at] for at in chosen], []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PROTPAIR_CACHE"] = options.cache or scratch
        for settings, sequences in (({}, proteome), (SipDataSettings.paper, sample)):
            source = source_for_data(SipDataSettings(**settings), catalogue, options.database, None)
            assert isinstance(source, Search)
            results.append(search(source, sequences))
    (everything, fast_cost), (slow, slow_cost) = results
    fast = [everything[at] for at in chosen]

    print(machine.describe())
    for name, profiles, cost in (
        ("MMseqs2", everything, fast_cost),
        ("PSI-BLAST", slow, slow_cost),
    ):
        hits = sum(profile.has_hits for profile in profiles)
        print(f"{name}: {cost:.3f} core-seconds a protein; {hits:,} of {len(profiles):,} with hits")
    print(f"MMseqs2 costs {slow_cost / fast_cost:.0f}× less")
    reference = [profile.scores for profile in slow]
    rivals = {"MMseqs2": [p.scores for p in fast], "BLOSUM62 rows": list(map(blosum_rows, sample))}
    for name, scores in rivals.items():
        difference = np.abs(np.vstack(scores).astype(int) - np.vstack(reference)).mean()
        moments = correlations(list(zernike_moments(scores)), list(zernike_moments(reference)))
        print(f"{name} against PSI-BLAST on the same 50: scores differ by {difference:.2f};")
        print(f"  correlation of scores: {correlations(scores, reference)}; of moments: {moments}")


if __name__ == "__main__":
    main()
