"""A language model's embeddings for `prepare`: on the cluster's GPUs if it has any."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from protpair import cluster
from protpair.models.language_model import LanguageModel
from protpair.parallel import map_on_cluster


def embed_on_cluster(model: LanguageModel, sequences: Sequence[str]) -> np.ndarray:
    gpus = cluster.gpu_count()
    spread = partial(map_on_cluster, gpus=gpus)
    return model.embeddings(sequences, spread, "cuda" if gpus else "cpu")
