"""Softmax attention for narrow heads.

Queries lie across the lanes and keys down the rows, so that the softmax needs no sum across lanes.
"""

import numpy as np
from torch import Tensor

from protpair.nn.kernels.matmul import multiply
from protpair.nn.kernels.simd import LANES, exp, kernel, load, splat, store, where_greater
from protpair.nn.kernels.workspace import Workspace

QUERIES = 3 * LANES  # at a time: the width of the matrix product's tile


@kernel
def _soften(scores: np.ndarray, keys: int, sums: np.ndarray) -> None:
    """Turns each column into a softmax's numerators, and puts its denominator in `sums`."""
    first = second = third = splat(-np.inf)  # three chains, or each step would wait for the last
    for key in range(keys):
        value = load(scores, key, 0, LANES)
        first = where_greater(first, value, first, value)
        value = load(scores, key, LANES, LANES)
        second = where_greater(second, value, second, value)
        value = load(scores, key, 2 * LANES, LANES)
        third = where_greater(third, value, third, value)
    for number, highest in enumerate((first, second, third)):
        summed, column = splat(0), number * LANES
        for key in range(keys):
            weight = exp(load(scores, key, column, LANES) - highest)
            store(scores, key, column, LANES, weight)
            summed += weight
        store(sums, 0, column, LANES, summed)


@kernel
def _attend_head(
    query: np.ndarray, key: np.ndarray, value: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> None:
    length, width = query.shape
    asking, answers = scratch[:width], scratch[width : 2 * width]
    sums, scores = scratch[2 * width :], scratch[2 * width + 1 :][:length]
    keys, values = key.copy(), value.T.copy()
    for start in range(0, length, QUERIES):
        count = min(QUERIES, length - start)
        for at in range(count):
            for channel in range(width):
                asking[channel, at] = query[start + at, channel]
        multiply(keys, asking, scores, length, False, 1.0)
        _soften(scores, length, sums)
        multiply(values, scores, answers, width, False, 1.0)
        for at in range(count):
            share = np.float32(1) / sums[0, at]
            for channel in range(width):
                out[start + at, channel] = answers[channel, at] * share


@kernel
def _attend_all(
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    lengths: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for row, length in enumerate(lengths):
        for head in range(query.shape[1]):
            own = row, head, slice(length)
            _attend_head(query[own], key[own], value[own], out[row, :length, head], scratch)


def attend(query: Tensor, key: Tensor, value: Tensor, lengths: Tensor) -> Tensor:
    """From (batch, head, position, channel) to (batch, position, head, channel), with no scaling.

    Positions past a row's length are neither read nor answered.
    """
    batch, heads, positions, width = query.shape
    space, out = Workspace(), query.new_zeros(batch, positions, heads, width)
    arrays = (tensor.numpy() for tensor in (query, key, value, lengths, out))
    _attend_all(*arrays, space.zeros(2 * width + 1 + positions, QUERIES))
    return out
