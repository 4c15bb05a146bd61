"""What stands between the matrix products: convolution sums, pooling, layer norm, shortcuts.

A convolution of width 3 arrives as `taps`: each input row's products with the three kernel
slices, side by side. `source` maps a position to its row of `taps`; for the first layer that is
the residue's token, which makes the layer a table look-up. `margin` is 1 where the convolution
drops the two end positions, and 0 where it keeps the length.
"""

import numpy as np

from protpair.nn.kernels.simd import LANES, kernel, load, splat, store, total, where_greater

EPSILON = 1e-5


@kernel
def pool_forward(
    taps: np.ndarray,
    source: np.ndarray,
    offsets: np.ndarray,
    pooled_offsets: np.ndarray,
    margin: int,
    width: int,
    pooled: np.ndarray,
    winners: np.ndarray,
) -> None:
    """The maximum of each three convolution outputs, and in `winners` which of them it was."""
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        for row in range(pooled_offsets[sequence], pooled_offsets[sequence + 1]):
            first = start + margin + 3 * (row - pooled_offsets[sequence])
            for at in range(0, width, LANES):
                count = width - at
                best, winner = splat(0.0), splat(0.0)
                for position in range(first, min(first + 3, stop)):
                    value = load(taps, source[position], width + at, count)
                    if position > start:
                        value += load(taps, source[position - 1], at, count)
                    if position + 1 < stop:
                        value += load(taps, source[position + 1], 2 * width + at, count)
                    if position == first:
                        best = value
                    winner = where_greater(value, best, splat(position - first), winner)
                    best = where_greater(value, best, value, best)
                store(pooled, row, at, LANES, best)
                store(winners, row, at, LANES, winner)
            pooled[row, width] = 1


@kernel
def pool_backward(
    d_taps: np.ndarray,
    source: np.ndarray,
    offsets: np.ndarray,
    pooled_offsets: np.ndarray,
    margin: int,
    width: int,
    d_pooled: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Adds to `d_taps`."""
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        for row in range(pooled_offsets[sequence], pooled_offsets[sequence + 1]):
            first = start + margin + 3 * (row - pooled_offsets[sequence])
            for tap in range(3):
                for position in range(first, min(first + 3, stop)):
                    if not start <= position + tap - 1 < stop:
                        continue
                    target = source[position + tap - 1]
                    for at in range(0, width, LANES):
                        count, column = width - at, tap * width + at
                        miss = load(winners, row, at, count) - splat(position - first)
                        share = load(d_pooled, row, at, count)
                        share = where_greater(miss * miss, splat(0.5), splat(0.0), share)
                        share += load(d_taps, target, column, count)
                        store(d_taps, target, column, count, share)


@kernel
def norm_forward(
    pooled: np.ndarray, affine: np.ndarray, width: int, out: np.ndarray, scales: np.ndarray
) -> None:
    """Layer norm with gain `affine[0]` and bias `affine[1]`. `pooled` is left standardised."""
    for row in range(len(pooled)):
        sums, squares = splat(0.0), splat(0.0)
        for at in range(0, width, LANES):
            sums += load(pooled, row, at, width - at)
        mean = splat(total(sums) / width)
        for at in range(0, width, LANES):
            store(out, row, at, LANES, load(pooled, row, at, LANES) - mean)
            centred = load(out, row, at, width - at)
            squares += centred * centred
        scales[row] = 1 / np.sqrt(total(squares) / width + EPSILON)
        for at in range(0, width, LANES):
            count = width - at
            standard = load(out, row, at, count) * splat(scales[row])
            store(pooled, row, at, LANES, standard)
            scaled = standard * load(affine, 0, at, count) + load(affine, 1, at, count)
            store(out, row, at, LANES, scaled)
        out[row, width] = 1


@kernel
def norm_backward(
    standardised: np.ndarray,
    affine: np.ndarray,
    width: int,
    gradient: np.ndarray,
    scales: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    """Turns the output's `gradient` into the input's, and adds to `d_affine`."""
    for row in range(len(standardised)):
        sums, products = splat(0.0), splat(0.0)
        for at in range(0, width, LANES):
            count = width - at
            d_out, standard = load(gradient, row, at, count), load(standardised, row, at, count)
            store(d_affine, 0, at, LANES, load(d_affine, 0, at, count) + d_out * standard)
            store(d_affine, 1, at, LANES, load(d_affine, 1, at, count) + d_out)
            d_standard = d_out * load(affine, 0, at, count)
            store(gradient, row, at, LANES, d_standard)
            sums += d_standard
            products += d_standard * standard
        mean, slope = splat(total(sums) / width), splat(total(products) / width)
        for at in range(0, width, LANES):
            trend = mean + slope * load(standardised, row, at, LANES)
            d_in = (load(gradient, row, at, LANES) - trend) * splat(scales[row])
            store(gradient, row, at, LANES, d_in)


@kernel
def copy_columns(
    source: np.ndarray, start: int, target: np.ndarray, column: int, width: int, add: bool
) -> None:
    """`target[:, column:][:, :width] = source[:, start:][:, :width]`, or `+=` if `add`."""
    for row in range(len(source)):
        for at in range(0, width, LANES):
            value = load(source, row, start + at, width - at)
            if add:
                value += load(target, row, column + at, width - at)
            store(target, row, column + at, width - at, value)


@kernel
def window_means(
    rows: np.ndarray, offsets: np.ndarray, margin: int, means: np.ndarray, backward: bool
) -> None:
    """The mean input of each of a convolution's taps, or if `backward` the gradient of `rows`.

    The mean of a convolution's outputs is one small product with these. The target starts at zero.
    """
    width = means.shape[1] // 3
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        share = splat(1 / (stop - start - 2 * margin))
        for tap in range(3):
            for row in range(
                max(start, start + margin + tap - 1), min(stop, stop - margin + tap - 1)
            ):
                for at in range(0, width, LANES):
                    count, column = width - at, tap * width + at
                    value, mean = load(rows, row, at, count), load(means, sequence, column, count)
                    if backward:
                        store(rows, row, at, count, value + share * mean)
                    else:
                        store(means, sequence, column, count, mean + share * value)
