"""Bootstrap intervals."""

from collections.abc import Callable

import numpy as np

from protpair.evaluation.binary import Metrics


def bootstrap(
    figures: Callable[[np.ndarray], Metrics], units: int, resamples: int
) -> dict[str, list[float]]:
    """Each figure's 95% range. `figures` takes how many times each of the units was drawn."""
    random = np.random.default_rng(0)
    samples = [
        figures(np.bincount(random.integers(units, size=units), minlength=units))
        for _ in range(resamples)
    ]
    return {
        name: np.quantile(values, [0.025, 0.975]).tolist()
        for name in samples[0]
        if (values := [sample[name] for sample in samples if sample[name] is not None])
    }
