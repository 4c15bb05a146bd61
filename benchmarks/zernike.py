"""Zernike moments: the error at every length up to 5,000, and the speed beside mahotas."""

import argparse
import time

import mahotas
import numpy as np

import machine
from protpair.features.profiles.sources import source_for_data
from protpair.features.zernike import zernike_moments
from protpair.formats.labels import read_classes
from protpair.settings.schema import SipDataSettings
from zernike_definition import by_definition


def worst_error() -> float:
    """Moments are linear, so a few cells test them: some at random, and those beside the circle."""
    random, worst = np.random.default_rng(0), 0.0
    columns = np.arange(20)
    half_chords = np.sqrt(1 - ((2 * columns + 1) / 20 - 1) ** 2)
    for length in range(1, 5001):
        edges = (length * (1 + np.outer([-1, 1], half_chords)) / 2).astype(int)
        rows = np.vstack([edges - 1, edges, edges + 1, random.integers(length, size=(3, 20))])
        profile = np.zeros((length, 20))
        profile[rows.clip(0, length - 1), columns] = random.normal(size=rows.shape) * length
        worst = max(worst, np.abs(zernike_moments([profile])[0] - by_definition(profile)).max())
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", required=True, help="for MMseqs2 profiles of the yeast set")
    catalogue = read_classes(*machine.yeast_classes()).catalogue
    source = source_for_data(SipDataSettings(), catalogue, parser.parse_args().database, None)
    sequences = [text for text in catalogue.sequences if 50 <= len(text) <= 5000]
    profiles = [profile.scores for profile in source.profiles(sequences, machine.threads())]

    zernike_moments(profiles[:2])
    start = time.perf_counter()
    zernike_moments(profiles)
    ours = len(profiles) / (time.perf_counter() - start)
    sample = profiles[:: len(profiles) // 40]
    start = time.perf_counter()
    for profile in sample:  # shifted, because mahotas leaves out cells that are not positive
        mahotas.features.zernike_moments(profile + 128.0, max(profile.shape) / 2, 30)
    theirs = len(sample) / (time.perf_counter() - start)
    print(machine.describe())
    print(f"{ours:,.0f} proteins/s; mahotas {theirs:.1f}; {ours / theirs:,.0f}×")
    dense = max(np.abs(zernike_moments([p])[0] - by_definition(p)).max() for p in sample)
    print(f"worst error: {worst_error():.1e} at lengths 1..5000, {dense:.1e} on real profiles")


if __name__ == "__main__":
    main()
