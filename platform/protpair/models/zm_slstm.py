"""ZM-SLSTM: Zernike moments of a profile, PCA, and stacked peephole LSTMs."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protpair.features.descriptors import blocks
from protpair.models.base import Model
from protpair.nn.lstm import StackedLstm
from protpair.settings.schema import ZmSlstmSettings

OUTLIER = 6  # standard deviations; a peptide's composition can be dozens away


class ZmSlstm(Model):
    name, task = "zm-slstm", "sip"
    settings: ZmSlstmSettings
    centre: Tensor
    spread: Tensor
    components: Tensor
    positive_weight: Tensor

    def __init__(self, settings: ZmSlstmSettings, profiles: dict[str, Any], order: int) -> None:
        super().__init__()
        self.settings, self.profiles, self.order = settings, profiles, order
        self.moments, self.used = (
            blocks(order)[name].stop for name in ("moments", settings.features)
        )
        components = min(settings.components, self.moments)
        self.register_buffer("centre", torch.zeros(self.used))
        self.register_buffer("spread", torch.ones(self.used))
        self.register_buffer("components", torch.zeros(self.moments, components))
        self.register_buffer("positive_weight", torch.ones(()))
        self.network = StackedLstm(
            settings.members,
            components + self.used - self.moments,
            settings.hidden,
            settings.layers,
            settings.steps,
            settings.dropout,
            settings.input_dropout,
        )

    def blueprint(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json")
        return {"settings": settings, "profiles": self.profiles, "order": self.order}

    @classmethod
    def from_blueprint(cls, blueprint: dict[str, Any]) -> Self:
        return cls(
            ZmSlstmSettings.stored(blueprint["settings"]), blueprint["profiles"], blueprint["order"]
        )

    def fit_inputs(self, features: np.ndarray, labels: np.ndarray) -> None:
        """Fits the scaler, the PCA of the moments and the class weight, on the training part."""
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(features[:, : self.used].astype(np.float64))
        self.centre.copy_(torch.tensor(scaler.mean_))
        self.spread.copy_(torch.tensor(scaler.scale_))
        moments = self._standardised(features)[:, : self.moments].double().numpy()
        count = min(self.components.shape[1], len(moments) - 1)
        pca = PCA(count, svd_solver="full").fit(moments)
        # One scale for all components keeps their proportions, and makes their mean variance 1.
        scale = np.sqrt(pca.explained_variance_.mean()) or 1
        self.components[:, :count] = torch.tensor(pca.components_.T / scale)
        if self.settings.balance_classes:
            self.positive_weight.fill_((~labels).sum() / labels.sum())

    def _standardised(self, features: np.ndarray) -> Tensor:
        values = self.centre.new_tensor(features[:, : self.used])
        return ((values - self.centre) / self.spread).clamp(-OUTLIER, OUTLIER)

    def inputs(self, features: np.ndarray) -> Tensor:
        """The moments' principal components, then the other features in use."""
        values = self._standardised(features)
        return torch.cat(
            [values[:, : self.moments] @ self.components, values[:, self.moments :]], 1
        )

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each protein's cross-entropy, as a mean over the members that `logits` has rows for."""
        return functional.binary_cross_entropy_with_logits(
            logits, labels.expand_as(logits), reduction="none", pos_weight=self.positive_weight
        ).mean(dim=0)

    @torch.no_grad()
    def predict(self, features: np.ndarray) -> np.ndarray:
        """The probability of self-interaction, with the class weight taken back out."""
        logits = self.network(self.inputs(features)).mean(dim=0)
        return (logits - self.positive_weight.log()).sigmoid().cpu().numpy()
