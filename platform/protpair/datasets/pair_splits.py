"""Divides the sampled pairs into parts, and draws the pairs that no table lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protpair.datasets.pair_keys import draws, keys_of, pair_keys, pair_table
from protpair.errors import ProtpairError
from protpair.settings.schema import PpiDataSettings

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Split:
    parts: dict[str, pd.DataFrame]
    protein_parts: np.ndarray  # TRAIN, or the part that a protein is held out for


def _deal(ranks: np.ndarray, totals: np.ndarray | int, shares: Mapping[str, float]) -> np.ndarray:
    """The first ranks go to the test part, the next to validation and the rest to training."""
    test, validation = (np.floor(totals * shares[part] + 0.5) for part in ("test", "validation"))
    return np.select([ranks < test, ranks < test + validation], [TEST, VALIDATION], TRAIN)


def _group_ranks(lots: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Lines groups up by their first member's lot, and ranks each protein by its group's middle.

    So a group that is too large for a held-out part mostly goes to training.
    """
    _, firsts, groups, sizes = np.unique(groups, True, True, True)
    order = np.argsort(lots[firsts])
    ranks = np.empty(len(sizes))
    ranks[order] = sizes[order].cumsum() - (sizes[order] + 1) / 2
    return ranks[groups]


def split_pairs(
    sample: pd.DataFrame,
    given: Mapping[str, pd.DataFrame],
    network: np.ndarray,
    groups: np.ndarray,
    digests: np.ndarray,
    settings: PpiDataSettings,
) -> Split:
    """Draws the parts that are not `given` from `sample`, which is in order of its draws.

    Proteins of the `network` that share one of `groups` are held out together or not at all.
    """
    shares = {"validation": settings.validation_share, "test": settings.test_share}
    for part, pairs in given.items():
        shares[part] = 0
        sample = sample[~np.isin(keys_of(sample), keys_of(pairs))]

    protein_parts = np.full(len(digests), TRAIN)
    if settings.split != "random":
        ranks = _group_ranks(draws(settings.seed, digests[network]), groups)
        protein_parts[network] = _deal(ranks, len(network), shares)
    sides = protein_parts[sample[["first", "second"]].to_numpy()]
    places = sides.max(axis=1)
    bins = sample[places == TRAIN].groupby("bin")
    ranks, totals = bins.cumcount().to_numpy(), bins["bin"].transform("size").to_numpy()
    places[places == TRAIN] = _deal(ranks, totals, shares)
    places[sides.sum(axis=1) == VALIDATION + TEST] = -1  # would show validation a test protein

    parts = {part: sample[places == place] for place, part in enumerate(PARTS)} | dict(given)
    for part, pairs in parts.items():
        if pairs.empty:
            raise ProtpairError(f"{len(sample):,} usable pairs are too few to fill the {part} part")
    columns = ["first", "second", "score", "weight"]
    return Split({part: pairs[columns] for part, pairs in parts.items()}, protein_parts)


class UnlistedSampler:
    """Draws pairs that are not listed, and never the same pair twice."""

    def __init__(
        self, is_listed: Callable[[np.ndarray], np.ndarray], split: Split, settings: PpiDataSettings
    ) -> None:
        self.is_listed, self.split, self.settings = is_listed, split, settings
        self.taken = np.concatenate([keys_of(pairs) for pairs in split.parts.values()])
        self.random = np.random.default_rng(settings.seed)

    def negatives(self, part: str) -> pd.DataFrame:
        """As many negatives as `part` has positives, among the same proteins as often.

        Uniform negatives would let a model tell the classes apart by how popular a protein is.
        """
        positives = self.split.parts[part]
        proteins = positives[["first", "second"]].to_numpy().ravel()
        keys = self._draw(proteins, proteins, len(positives))
        if not len(keys):
            raise ProtpairError(f"the {part} part lists every pair of its proteins: no negatives")
        return pair_table(keys, 0.0)

    def background(self, part: str, proteins: np.ndarray) -> pd.DataFrame:
        """Unlisted pairs of `proteins`, with no score; `weight` is how many each stands for."""
        known, new = (
            proteins[self.split.protein_parts[proteins] == place]
            for place in (TRAIN, PARTS.index(part))
        )
        # Pairs with new proteins are rare, so each kind is drawn separately.
        kinds = [(known, known)] + [(known, new), (new, new)] * bool(len(new))
        tables = []
        for left, right in kinds:
            population = (
                len(left) * (len(left) - 1) // 2 if left is right else len(left) * len(right)
            )
            share = 0.1 if right is known else 0.5  # training needs most of the known pairs
            count = min(self.settings.unlisted_pairs // len(kinds), int(population * share))
            keys = self._draw(left, right, count)
            tables.append(pair_table(keys, np.nan, population / max(1, len(keys))))
        return pd.concat(tables)

    def _draw(self, left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
        keys = np.empty(0, np.int64)
        for _ in range(10):  # a dense network may have fewer than `count`
            if len(keys) >= count:
                break
            first, second = (self.random.choice(side, 2 * count + 100) for side in (left, right))
            drawn = pair_keys(first, second)[first != second]
            drawn = drawn[~self.is_listed(drawn) & ~pd.Index(drawn).isin(self.taken)]
            keys = pd.unique(np.concatenate([keys, drawn]))[:count]
        self.taken = np.concatenate([self.taken, keys])
        return keys
