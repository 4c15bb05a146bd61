"""Scores as people write them, and the scale that a whole file's scores are on."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from protpair.errors import InputError

Scale = Literal["0..1000", "0..1", "labels", "positives"]
Target = Literal["scores", "labels"]

STRONG = 0.7  # STRING's "high confidence"
TOLERANCE = 1e-6  # float32 holds 0.7 as slightly less

_WORDS = {"true": 1.0, "yes": 1.0, "positive": 1.0, "false": 0.0, "no": 0.0, "negative": 0.0}
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%?)", re.ASCII)


def parse_score(text: str) -> float:
    """The number that `text` stands for, or NaN."""
    text = text.strip().lower()
    if found := _NUMBER.fullmatch(text):
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1)
    return _WORDS.get(text, math.nan)


def to_bins(scores: np.ndarray, bins: int) -> np.ndarray:
    """The bin of each score in 0..1, counted from 0."""
    return np.minimum((scores.astype(np.float64) + TOLERANCE) * bins, bins - 1).astype(np.int64)


def target_of(scale: Scale) -> Target:
    return "labels" if scale in ("labels", "positives") else "scores"


def to_unit(scores: np.ndarray, scale: Scale) -> np.ndarray:
    return (scores / 1000 if scale == "0..1000" else scores).astype(np.float32)


@dataclass
class ScaleFinder:
    """Watches the distinct scores of a file go by."""

    lowest: float = 1.0
    highest: float = 0.0
    fraction: str = ""  # a value that can only be on the scale 0..1
    thousand: str = ""  # 1.000 or 1,000

    def see(self, texts: Sequence[str], values: np.ndarray) -> None:
        self.lowest = min(self.lowest, values.min(initial=1))
        self.highest = max(self.highest, values.max(initial=0))
        for place in np.flatnonzero((values > 0) & (values < 1))[:1].tolist():
            self.fraction = texts[place]
        for place in np.flatnonzero(values == 1).tolist():
            if texts[place] in ("1.000", "1,000"):
                self.thousand = texts[place]

    def scale(self, source: object) -> Scale:
        if self.highest <= 1:
            return "0..1" if self.fraction else "positives" if self.lowest == 1 else "labels"
        if odd := self.fraction or self.thousand:
            cause = f"has scores up to {self.highest:g} and also {odd!r}; use 0..1000 or 0..1 alone"
            raise InputError(source, cause, value=odd)
        if self.highest <= 100:
            cause = f"scores reach only {self.highest:g}, so their scale is unclear; make it 0..1"
            raise InputError(source, cause, value=self.highest)
        return "0..1000"
