"""The other workers, through `torch.distributed` alone. Without it there is one rank."""

from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def gather(value: Value) -> list[Value]:
    """Every rank's `value`, in order of rank."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor) -> Tensor:
        summed = own.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(summed)
        return summed

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(ctx, gradients[0])


def pool_rows(rows: Tensor, places: Tensor, total: int) -> Tensor:
    """A table of `total` rows to which each rank brings some. Gradients flow back to all."""
    own = rows.new_zeros(total, rows.shape[1]).index_copy(0, places.to(rows.device), rows)
    return _Sum.apply(own) if count() > 1 else own
