"""How much one pair model beats another on the same test pairs, by the number of known proteins."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import protpair
from protpair.evaluation.binary import Metrics, Ranking
from protpair.evaluation.held_out import HeldOutPairs, held_out
from protpair.evaluation.intervals import bootstrap
from protpair.evaluation.pairs import Retrieval
from protpair.formats.prepared import PreparedData


def gains(models: list[HeldOutPairs], rows: np.ndarray) -> str:
    """Both models get the same resampled proteins, so their shared luck cancels."""
    pairs = models[0].pairs[rows]
    search = Retrieval.of(pairs, models[0].target)
    places, proteins = pd.factorize(pairs[["first", "second"]].to_numpy()[search.rows].ravel())
    rankings = [
        Ranking.reweighable(search.truth, model.predicted.score[rows][search.rows])
        for model in models
    ]

    def figures(drawn: np.ndarray) -> Metrics:
        weights = search.weights * drawn[places].reshape(-1, 2).prod(axis=1)
        ours, theirs = (ranking(weights).summary() for ranking in rankings)
        return {name: ours[name] and ours[name] - theirs[name] for name in ours}

    ranges, whole = bootstrap(figures, len(proteins), 1000), figures(np.ones(len(proteins)))
    return "; ".join(f"{k} {whole[k]:+.3f} ({a:+.3f}..{b:+.3f})" for k, (a, b) in ranges.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="that both were trained on")
    parser.add_argument("models", type=Path, nargs=2)
    options = parser.parse_args()
    data = PreparedData(options.data)
    tested = (held_out(protpair.load(model), data, "test") for model in options.models)
    models = [each for each in tested if isinstance(each, HeldOutPairs)]
    for seen in np.unique(models[0].seen)[::-1]:
        print(f"{seen} known:", gains(models, models[0].seen == seen))


if __name__ == "__main__":
    main()
