"""What differs between the models' training: the first weights, and the objective."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from pyarrow import parquet

from protpair.features.residue_vectors import residue_vectors
from protpair.formats.prepared import PreparedData
from protpair.formats.sequences import read_sequences
from protpair.models.base import Model
from protpair.models.or_rcnn import OrRcnn
from protpair.settings.resolve import Choices
from protpair.settings.schema import DataSettings, OrRcnnSettings, PpiDataSettings, TrainingSettings
from protpair.training.objective import Objective
from protpair.training.pair_objectives import pair_objective
from protpair.training.partners import Partners


@dataclass(frozen=True)
class Plan:
    model: Model  # before training
    objective: Callable[[Any, pa.Table], Objective]  # for that model and a rank's shard
    training_sequences: list[str]


def _plan_or_rcnn(data: PreparedData, settings: OrRcnnSettings) -> Plan:
    by_protein = {}
    for path in data.shard_paths:
        shard = parquet.read_table(path).sort_by("protein")
        trained = shard.take(Partners(shard, settings).trained_rows)
        by_protein |= dict(
            zip(trained["protein"].to_pylist(), trained["sequence"].to_pylist(), strict=True)
        )
    sequences = [by_protein[protein] for protein in sorted(by_protein)]
    corpus = read_sequences(settings.corpus).sequences if settings.corpus else sequences
    vectors: np.ndarray = residue_vectors(settings.residue_vectors, corpus, settings.seed)
    model = OrRcnn(settings, data.manifest["target"], vectors)
    return Plan(model, partial(pair_objective, validation=data.pairs("validation")), sequences)


@dataclass(frozen=True)
class Recipe:
    data_schema: type[DataSettings]
    schema: type[TrainingSettings]
    plan: Callable[[PreparedData, Any], Plan]


RECIPES = {"ppi": Recipe(PpiDataSettings, OrRcnnSettings, _plan_or_rcnn)}


def resolve_settings(data: PreparedData, choices: Choices) -> TrainingSettings:
    recipe = RECIPES[data.task]
    prepared = recipe.data_schema(**data.manifest["settings"])
    return choices.resolve(recipe.schema, recipe.data_schema, prepared)


def make_plan(data: PreparedData, settings: TrainingSettings) -> Plan:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        return RECIPES[data.task].plan(data, settings)
