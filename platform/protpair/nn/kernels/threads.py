"""Runs kernels, which release the GIL, on as many threads as torch has been given."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from os import getpid
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_taken_from_torch: ContextVar[int] = ContextVar("threads", default=0)


def thread_count() -> int:
    return _taken_from_torch.get() or torch.get_num_threads()


@contextmanager
def threads_for_kernels() -> Iterator[None]:
    """Keeps torch's own operations on one thread and gives the kernels all of them.

    After each parallel operation torch's idle threads spin for milliseconds, on the cores that the
    next kernel needs. In a training step that costs a fifth of the speed.
    """
    threads, token = torch.get_num_threads(), _taken_from_torch.set(thread_count())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _taken_from_torch.reset(token)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    # Work that is already on one of these threads stays there, or the pool would wait for itself.
    return ThreadPoolExecutor(threads, "protpair-kernel", _taken_from_torch.set, (1,))


def thread_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if thread_count() == 1 or len(items) == 1:
        return [work(item) for item in items]
    return list(_pool(thread_count(), getpid()).map(work, items))
