"""A perceptron on the products of pairs of vectors, forward and backward.

Weight matrices have their inputs down the rows and the bias last.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from protpair.nn.kernels.matmul import multiply, product
from protpair.nn.kernels.simd import LANES, kernel, load, splat, store, where_greater
from protpair.nn.kernels.threads import thread_count, thread_map
from protpair.nn.kernels.workspace import Workspace

SLOPE = 0.3
BLOCK_PAIRS = 2048


@kernel
def _products(
    left: np.ndarray, right: np.ndarray, pairs: np.ndarray, masks: np.ndarray, out: np.ndarray
) -> None:
    width = left.shape[1]
    for row in range(len(pairs)):
        for at in range(0, width, LANES):
            count = width - at
            value = load(left, pairs[row, 0], at, count) * load(right, pairs[row, 1], at, count)
            if len(masks):
                value *= load(masks, row, at, count)
            store(out, row, at, LANES, value)
        out[row, width] = 1


@kernel
def _factor_gradient(
    other: np.ndarray,
    pairs: np.ndarray,
    side: int,
    masks: np.ndarray,
    d_products: np.ndarray,
    d_factor: np.ndarray,
) -> None:
    width = other.shape[1]
    for row in range(len(pairs)):
        for at in range(0, width, LANES):
            count, own = width - at, pairs[row, side]
            value = load(d_products, row, at, count) * load(other, pairs[row, 1 - side], at, count)
            if len(masks):
                value *= load(masks, row, at, count)
            store(d_factor, own, at, count, load(d_factor, own, at, count) + value)


@kernel
def _activation_gradient(rows: np.ndarray, gradient: np.ndarray) -> None:
    for row in range(len(rows)):
        for at in range(0, gradient.shape[1], LANES):
            slope = where_greater(load(rows, row, at, LANES), splat(0.0), splat(1.0), splat(SLOPE))
            store(gradient, row, at, LANES, load(gradient, row, at, LANES) * slope)


def _blocks(span: range) -> Iterator[slice]:
    return (slice(at, min(at + BLOCK_PAIRS, span.stop)) for at in span[::BLOCK_PAIRS])


class _Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pairs: np.ndarray, masks: np.ndarray, keep: bool, *tensors: torch.Tensor
    ) -> torch.Tensor:
        left, right = (tensor.detach().contiguous().numpy() for tensor in tensors[:2])
        matrices = [tensor.detach().numpy() for tensor in tensors[2:]]
        shared = Workspace()
        operands = [shared.operand(matrix) for matrix in matrices]
        out = np.empty((len(pairs), matrices[-1].shape[1]), np.float32)

        def run(span: range) -> tuple[Workspace, list[tuple[slice, list[np.ndarray]]]]:
            space, kept = Workspace(), list[tuple[slice, list[np.ndarray]]]()
            for block in _blocks(span):
                count = block.stop - block.start
                if keep or block.start == span.start:
                    layers = [space.empty(count, len(matrix)) for matrix in matrices]
                    last = space.empty(count, out.shape[1])
                    kept.append((block, layers))
                _products(left, right, pairs[block], masks[block], layers[0])
                for below, weights, above, following in zip(
                    layers, operands, layers[1:], operands[1:], strict=False
                ):
                    multiply(below, weights, above, count, False, SLOPE)
                    above[:, len(following) - 1] = 1
                multiply(layers[-1], operands[-1], last, count, False, 1.0)
                out[block] = last[:count, : out.shape[1]]
            return space, kept

        cuts = np.linspace(0, len(pairs), 1 + min(thread_count(), 1 + len(pairs) // 256), dtype=int)
        ctx.passes = thread_map(run, [range(*ends) for ends in itertools.pairwise(cuts)])
        ctx.inputs = pairs, masks, (left, right), matrices
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, *d_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (pairs, masks, factors, matrices), d_out = ctx.inputs, d_outputs[0].numpy()
        sides = [side for side in (0, 1) if ctx.needs_input_grad[3 + side]]
        shared = Workspace()
        transposed = [shared.operand(matrix[:-1].T) for matrix in matrices]

        def run(thread_pass: Any) -> list[np.ndarray]:
            space, kept = thread_pass
            d_factors = [np.zeros_like(factors[side]) for side in sides]
            d_matrices = [space.zeros(*matrix.shape) for matrix in matrices]
            for block, layers in kept:
                gradient = space.operand(d_out[block])
                for depth in reversed(range(len(layers))):
                    d_matrix = d_matrices[depth]
                    multiply(layers[depth].T, gradient, d_matrix, len(d_matrix), True, 1.0)
                    gradient = product(space, gradient, transposed[depth])
                    if depth:
                        _activation_gradient(layers[depth], gradient)
                for side, d_factor in zip(sides, d_factors, strict=True):
                    other = factors[1 - side]
                    _factor_gradient(other, pairs[block], side, masks[block], gradient, d_factor)
            return d_factors + [
                d[:, : m.shape[1]] for d, m in zip(d_matrices, matrices, strict=True)
            ]

        by_input = zip(*thread_map(run, ctx.passes), strict=True)
        sums = [torch.from_numpy(sum(parts)) for parts in by_input]
        del ctx.passes
        d_left, d_right = (sums.pop(0) if side in sides else None for side in (0, 1))
        return None, None, None, d_left, d_right, *sums


def run_perceptron(
    left: torch.Tensor,
    right: torch.Tensor,
    pairs: np.ndarray,
    masks: torch.Tensor | None,
    weights: Sequence[torch.Tensor],
) -> torch.Tensor:
    """The outputs for `left[i] * right[j]` for each row (i, j) of `pairs`, times its mask."""
    first, second = pairs.T
    if len(pairs) and (pairs.min() < 0 or first.max() >= len(left) or second.max() >= len(right)):
        raise IndexError("a pair names a vector that is not there")
    mask_rows = np.empty((0, 0), np.float32) if masks is None else masks.contiguous().numpy()
    pairs = np.ascontiguousarray(pairs, np.int64)
    return _Perceptron.apply(pairs, mask_rows, torch.is_grad_enabled(), left, right, *weights)
