"""The baseline: the paper's network as a user would write it in plain PyTorch."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

PADDED_LENGTH = 2000
BINS = 20


class BaselineEncoder(nn.Module):
    def __init__(self, width: int = 50) -> None:
        super().__init__()
        self.residues = nn.Embedding(32, 12, padding_idx=0).requires_grad_(False)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, width, 3) for inputs in [12] + [3 * width] * 4
        )
        self.grus = nn.ModuleList(
            nn.GRU(width, width, batch_first=True, bidirectional=True) for _ in range(5)
        )
        self.last = nn.Conv1d(3 * width, width, 3)

    def forward(self, tokens: Tensor) -> Tensor:
        rows = self.residues(tokens)
        for convolution, gru in zip(self.convolutions, self.grus, strict=True):
            rows = torch.max_pool1d(convolution(rows.transpose(1, 2)), 3).transpose(1, 2)
            rows = torch.cat([gru(rows)[0], rows], dim=2)
        return self.last(rows.transpose(1, 2)).mean(dim=2)


class BaselineNetwork(nn.Module):
    def __init__(self, width: int = 50) -> None:
        super().__init__()
        self.encoder = BaselineEncoder(width)
        self.classifiers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, 100),
                nn.LeakyReLU(0.3),
                nn.Linear(100, 28),
                nn.LeakyReLU(0.3),
                nn.Linear(28, 2),
            )
            for _ in range(BINS - 1)
        )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        left, right = self.encoder(torch.cat([first, second])).chunk(2)
        return torch.stack([classifier(left * right) for classifier in self.classifiers], dim=2)


def pad(tokens: Sequence[np.ndarray]) -> Tensor:
    batch = np.zeros((len(tokens), PADDED_LENGTH), np.int64)
    for row, sequence in zip(batch, tokens, strict=True):
        row[: len(sequence)] = sequence[:PADDED_LENGTH]
    return torch.from_numpy(batch)


def best_rate(
    step: Callable[[int], object], sizes: Sequence[int], steps: int = 2
) -> tuple[float, int]:
    """The most items a second that one `step(size)` reaches after a warm-up, and at which size."""
    rates = []
    for size in sizes:
        step(size)
        for _ in range(steps):
            start = time.perf_counter()
            step(size)
            rates.append((size / (time.perf_counter() - start), size))
    return max(rates)


def training_rate(sizes: Sequence[int] = (32, 128, 256, 512, 768)) -> tuple[float, int]:
    """Pairs a second of whole training steps. Padding makes the residues irrelevant to the time."""
    network = BaselineNetwork()
    optimizer = torch.optim.Adam(network.parameters(), amsgrad=True)

    def step(size: int) -> None:
        first, second = torch.randint(1, 21, (2, size, PADDED_LENGTH))
        above = torch.randint(BINS, (size, 1)) > torch.arange(BINS - 1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(first, second), above.long()).backward()
        optimizer.step()

    return best_rate(step, sizes)
