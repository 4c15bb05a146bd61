"""Runs the pieces of a prediction here, or the same code as Ray Data tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]


@contextmanager
def spread_over(address: str | None) -> Iterator[Spread]:
    """A function like `map`: that itself without an `address`, so that Ray is not even imported."""
    if address is None:
        yield map
        return
    from protpair import cluster
    from protpair.parallel import map_on_cluster

    with cluster.connect(address):
        yield map_on_cluster
