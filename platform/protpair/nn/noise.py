"""Random numbers for regularising. Drawing them anew at each step would cost more than the head."""

import torch
from torch import Tensor, nn

POOL = 2**22


class RandomPool(nn.Module):
    """Numbers drawn once, and cut out at a random place."""

    pool: Tensor

    def __init__(self, pool: Tensor) -> None:
        super().__init__()
        self.register_buffer("pool", pool, persistent=False)

    def forward(self, rows: int, width: int) -> Tensor:
        size = rows * width
        pool = self.pool if 2 * size < POOL else self.pool.repeat(2 + size // POOL)
        start = int(torch.randint(len(pool) - size, ()))
        return pool[start : start + size].view(rows, width)


def dropout_masks(rate: float, seed: int) -> RandomPool:
    draws = torch.rand(POOL, generator=torch.Generator().manual_seed(seed))
    return RandomPool((draws >= rate) / (1 - rate))


def gaussian_noise(spread: float, seed: int) -> RandomPool:
    return RandomPool(spread * torch.randn(POOL, generator=torch.Generator().manual_seed(seed + 1)))
