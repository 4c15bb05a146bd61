"""Principal components under a Gaussian kernel."""

import torch
from torch import Tensor, nn

MAX_LANDMARKS = 3000  # fitting takes time in the cube of this
FADING = 0.007  # the variance at which a component is halved


class KernelPca(nn.Module):
    """For points whose mean squared length is about 1.

    Weak components fade, as in ridge regression. Adam moves every weight equally fast, and would
    otherwise learn their noise as soon as the strong ones' signal.
    """

    landmarks: Tensor
    axes: Tensor
    offset: Tensor

    def __init__(self, width: int, proteins: int, components: int) -> None:
        super().__init__()
        count = min(proteins, MAX_LANDMARKS)
        self.components = min(components, count)
        self.register_buffer("landmarks", torch.zeros(count, width))
        self.register_buffer("axes", torch.zeros(count, self.components))
        self.register_buffer("offset", torch.zeros(self.components))

    def fit(self, points: Tensor) -> None:
        count = len(self.landmarks)
        self.landmarks.copy_(points[torch.arange(count) * len(points) // count])
        similarities = self._similarities(self.landmarks)
        values, vectors = torch.linalg.eigh(similarities)
        axes = (vectors / (values + FADING * count))[:, -self.components :]
        projected = similarities @ axes
        scale = projected.var(dim=0, correction=0).mean().sqrt().clamp(min=1e-6)
        self.axes.copy_(axes / scale)
        self.offset.copy_(projected.mean(dim=0) / scale)

    def _similarities(self, points: Tensor) -> Tensor:
        return torch.cdist(points, self.landmarks).square_().neg_().exp_()

    def forward(self, points: Tensor) -> Tensor:
        blocks = [self._similarities(block) @ self.axes for block in points.split(MAX_LANDMARKS)]
        return torch.cat(blocks) - self.offset
