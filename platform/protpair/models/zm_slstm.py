"""ZM-SLSTM: Zernike moments of a profile, PCA, and stacked peephole LSTMs."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protpair.features.descriptors import blocks
from protpair.models.base import Model
from protpair.models.language_model import LanguageModel
from protpair.nn.embeddings import OUTLIER, Reduction
from protpair.nn.kernel_pca import KernelPca
from protpair.nn.lstm import StackedLstm
from protpair.settings.schema import ZmSlstmSettings

EMBEDDING_LENGTH, FEATURES_LENGTH = 0.7, 0.6  # their say in the kernel


class ZmSlstm(Model):
    name, task = "zm-slstm", "sip"
    settings: ZmSlstmSettings
    centre: Tensor
    spread: Tensor
    components: Tensor
    positive_weight: Tensor

    def __init__(
        self,
        settings: ZmSlstmSettings,
        profiles: dict[str, Any],
        order: int,
        language_model: LanguageModel | None = None,
        proteins: int = 0,
    ) -> None:
        """`proteins` counts the training part."""
        super().__init__()
        self.settings, self.profiles, self.order = settings, profiles, order
        self.language_model, self.proteins = language_model, proteins
        self.moments, self.used = (
            blocks(order)[name].stop for name in ("moments", settings.features)
        )
        components = min(settings.components, self.moments)
        self.register_buffer("centre", torch.zeros(self.used))
        self.register_buffer("spread", torch.ones(self.used))
        self.register_buffer("components", torch.zeros(self.moments, components))
        self.register_buffer("positive_weight", torch.ones(()))
        inputs = components + self.used - self.moments
        if language_model:
            self.reduction = Reduction(language_model.width, settings.embedding_components)
            inputs += self.reduction.components
        if settings.kernel_components:
            self.kernel = KernelPca(inputs, proteins, settings.kernel_components)
            inputs = self.kernel.components
        self.network = StackedLstm(
            settings.members,
            inputs,
            settings.hidden,
            settings.layers,
            settings.steps,
            settings.dropout,
            settings.input_dropout,
        )

    def blueprint(self) -> dict[str, Any]:
        return {
            "settings": self.settings.model_dump(mode="json"),
            "profiles": self.profiles,
            "order": self.order,
            "proteins": self.proteins,
            **LanguageModel.record(self.language_model),
        }

    @classmethod
    def from_blueprint(cls, blueprint: dict[str, Any]) -> Self:
        return cls(
            ZmSlstmSettings.stored(blueprint["settings"]),
            blueprint["profiles"],
            blueprint["order"],
            LanguageModel.recorded(blueprint),
            blueprint.get("proteins", 0),
        )

    def fit_inputs(self, features: np.ndarray, labels: np.ndarray, embeddings: np.ndarray) -> None:
        """Fits the scaler, the principal components and the class weight, on the training part."""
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
        if self.language_model:
            self.reduction.fit(embeddings)
        if self.settings.kernel_components:
            self.kernel.fit(self._points(self._parts(features, embeddings)))
        if self.settings.balance_classes:
            self.positive_weight.fill_((~labels).sum() / labels.sum())

    def _standardised(self, features: np.ndarray) -> Tensor:
        values = self.centre.new_tensor(features[:, : self.used])
        return ((values - self.centre) / self.spread).clamp(-OUTLIER, OUTLIER)

    def _parts(self, features: np.ndarray, embeddings: np.ndarray | None) -> list[Tensor]:
        """The moments' principal components with the other features in use; reduced embeddings."""
        values = self._standardised(features)
        own = torch.cat([values[:, : self.moments] @ self.components, values[:, self.moments :]], 1)
        return [own, self.reduction(embeddings)] if self.language_model else [own]

    def _points(self, parts: list[Tensor]) -> Tensor:
        lengths = zip(parts, (FEATURES_LENGTH, EMBEDDING_LENGTH), strict=False)
        return torch.cat([part * length / part.shape[1] ** 0.5 for part, length in lengths], 1)

    def inputs(self, features: np.ndarray, embeddings: np.ndarray | None = None) -> Tensor:
        parts = self._parts(features, embeddings)
        if self.settings.kernel_components:
            return self.kernel(self._points(parts))
        return torch.cat(parts, 1)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each protein's cross-entropy, as a mean over the members that `logits` has rows for."""
        return functional.binary_cross_entropy_with_logits(
            logits, labels.expand_as(logits), reduction="none", pos_weight=self.positive_weight
        ).mean(dim=0)

    @torch.no_grad()
    def predict(self, features: np.ndarray, embeddings: np.ndarray | None = None) -> np.ndarray:
        """The probability of self-interaction, with the class weight taken back out."""
        logits = self.network(self.inputs(features, embeddings)).mean(dim=0)
        return (logits - self.positive_weight.log()).sigmoid().cpu().numpy()
