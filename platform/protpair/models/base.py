"""What training, bundles and prediction need of any model."""

from typing import Any, ClassVar, Self

import torch
from torch import nn

from protpair.models.language_model import LanguageModel
from protpair.settings.schema import TrainingSettings


class Model(nn.Module):
    name: ClassVar[str]
    task: ClassVar[str]
    settings: TrainingSettings
    language_model: LanguageModel | None

    def blueprint(self) -> dict[str, Any]:
        """JSON from which `from_blueprint` builds a model that can take this one's weights."""
        raise NotImplementedError

    @classmethod
    def from_blueprint(cls, blueprint: dict[str, Any]) -> Self:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
