"""One direction of a GRU over sequences that lie end to end, longest first.

Gates are in `nn.GRU`'s order: reset, update, candidate. Column `width` of a state is 1, so the
last row of a weight matrix is its bias.
"""

import numpy as np

from protpair.nn.kernels.matmul import multiply
from protpair.nn.kernels.simd import LANES, kernel, load, sigmoid, splat, store, tanh

GROUP = 8  # sequences that step together, sharing each load of the weights


@kernel
def _running(offsets: np.ndarray, first: int, step: int) -> int:
    """How many of the group that starts at sequence `first` have a position `step`."""
    count = 0
    for sequence in range(first, min(first + GROUP, len(offsets) - 1)):
        count += offsets[sequence + 1] - offsets[sequence] > step
    return count


@kernel
def gru_forward(
    gates: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    direction: int,
    out: np.ndarray,
    previous: np.ndarray,
    recalled: np.ndarray,
    state: np.ndarray,
    from_state: np.ndarray,
) -> None:
    """Writes the states to this direction's columns of `out`.

    `gates` arrives as the projected input. If `previous` has rows, what the backward pass needs is
    kept: activations in `gates`, earlier states in `previous`, and the candidate's recurrent term
    in `recalled`. `state` and `from_state` are GROUP rows of scratch.
    """
    width = len(weights) - 1
    keep = len(previous) > 0
    for first in range(0, len(offsets) - 1, GROUP):
        for lane in range(GROUP):
            for column in range(width + 1):
                state[lane, column] = column == width
        for step in range(offsets[first + 1] - offsets[first]):
            running = _running(offsets, first, step)
            multiply(state, weights, from_state, running, np.bool_(False), 1.0)
            for lane in range(running):
                start, stop = offsets[first + lane], offsets[first + lane + 1]
                row = stop - 1 - step if direction else start + step
                # Two loops of short dependency chains run faster than one of a long chain.
                for at in range(0, 2 * width, LANES):
                    count = 2 * width - at
                    summed = load(gates, row, at, count) + load(from_state, lane, at, count)
                    store(gates, row, at, count, sigmoid(summed))
                for at in range(0, width, LANES):
                    count, third = width - at, 2 * width + at
                    recall = load(from_state, lane, third, count)
                    reset = load(gates, row, at, count)
                    candidate = tanh(load(gates, row, third, count) + reset * recall)
                    before = load(state, lane, at, count)
                    after = candidate + load(gates, row, width + at, count) * (before - candidate)
                    store(state, lane, at, count, after)
                    store(out, row, direction * width + at, count, after)
                    if keep:
                        store(gates, row, third, count, candidate)
                        store(previous, row, at, LANES, before)
                        store(recalled, row, at, LANES, recall)
                if keep:
                    previous[row, width] = 1


@kernel
def gru_backward(
    gates: np.ndarray,
    transposed: np.ndarray,
    offsets: np.ndarray,
    direction: int,
    d_out: np.ndarray,
    previous: np.ndarray,
    recalled: np.ndarray,
    d_from_state: np.ndarray,
    d_state: np.ndarray,
    d_step: np.ndarray,
) -> None:
    """Turns `gates` into the projected input's gradient; `d_from_state` gets the recurrent term's.

    `d_state` and `d_step` are GROUP rows of scratch.
    """
    width = len(transposed) // 3
    one = splat(1.0)
    for first in range(0, len(offsets) - 1, GROUP):
        for lane in range(GROUP):
            for at in range(0, width, LANES):
                store(d_state, lane, at, LANES, splat(0.0))
        for step in range(offsets[first + 1] - offsets[first] - 1, -1, -1):
            running = _running(offsets, first, step)
            for lane in range(running):
                start, stop = offsets[first + lane], offsets[first + lane + 1]
                row = stop - 1 - step if direction else start + step
                for at in range(0, width, LANES):
                    count, second, third = width - at, width + at, 2 * width + at
                    reset = load(gates, row, at, count)
                    update = load(gates, row, second, count)
                    candidate = load(gates, row, third, count)
                    d_after = load(d_out, row, direction * width + at, count)
                    d_after += load(d_state, lane, at, count)
                    d_new = d_after * (one - update)
                    d_candidate = d_new * (one - candidate * candidate)
                    d_update = d_new * update * (load(previous, row, at, count) - candidate)
                    d_recall = d_candidate * reset
                    d_reset = d_recall * (one - reset) * load(recalled, row, at, count)
                    store(d_state, lane, at, LANES, d_after * update)
                    store(d_step, lane, at, count, d_reset)
                    store(d_step, lane, second, count, d_update)
                    store(d_step, lane, third, count, d_recall)
                    store(gates, row, third, count, d_candidate)
                for at in range(0, 3 * width, LANES):
                    d_gate = load(d_step, lane, at, 3 * width - at)
                    store(d_from_state, row, at, LANES, d_gate)
                    if at < 2 * width:
                        store(gates, row, at, 2 * width - at, d_gate)
            multiply(d_step, transposed, d_state, running, np.bool_(True), 1.0)
