"""Optimisers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn, optim

from protpair.settings.schema import TrainingSettings

WARM_UP = 0.1


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Pushes the singular values of a stack of wide matrices towards 1 by Newton-Schulz steps."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Muon(optim.Optimizer):
    """Momentum, orthogonalised for each weight matrix (Jordan et al. 2024).

    `torch.optim.Muon` takes no convolutions, and works one matrix at a time in bfloat16, which is
    slow on most CPUs. Updates are scaled to the size of AdamW's, so one learning rate serves both.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(
            groups,
            {
                "lr": lr,
                "weight_decay": weight_decay,
                "momentum": 0.9,
            },
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            parameters = group["params"]
            gradients = torch.stack([parameter.grad.flatten(1) for parameter in parameters])
            velocity = self.state[parameters[0]].setdefault("velocity", torch.zeros_like(gradients))
            velocity.lerp_(gradients, 1 - group["momentum"])
            ahead = gradients.lerp_(velocity, group["momentum"])
            rows, columns = ahead.shape[1:]
            updates = _orthogonalise(ahead) if rows <= columns else _orthogonalise(ahead.mT).mT
            size = 0.2 * math.sqrt(max(rows, columns)) * group["lr"]
            for parameter, update in zip(parameters, updates, strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=size)


def make_optimizers(model: nn.Module, settings: TrainingSettings) -> list[optim.Optimizer]:
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    options: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    if settings.optimizer == "nadam":
        return [optim.NAdam(parameters, decoupled_weight_decay=True, **options)]
    matrices = []
    if settings.optimizer == "muon":
        tables = {each.weight for each in model.modules() if isinstance(each, nn.Embedding)}
        matrices = [p for p in parameters if p.ndim > 1 and min(p.shape[:2]) > 20]
        matrices = [matrix for matrix in matrices if matrix not in tables]
        parameters = [p for p in parameters if all(p is not matrix for matrix in matrices)]
    adam = optim.AdamW(parameters, amsgrad=settings.optimizer == "amsgrad", fused=True, **options)
    return [adam, Muon(matrices, **options)] if matrices else [adam]


def learning_rate(settings: TrainingSettings, progress: float) -> float:
    """The rate when `progress`, in 0..1, of training is done."""
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
