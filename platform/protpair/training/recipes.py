"""What differs between the models' training: the first weights, and the objective."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from protpair.errors import InputError, ProtpairError
from protpair.evaluation.pair_baselines import fit_pair_baselines
from protpair.evaluation.protein_baselines import Arrays, fit_baselines
from protpair.features.residue_vectors import residue_vectors
from protpair.formats.catalogue import digests
from protpair.formats.prepared import PreparedData, embeddings_of, features_and_labels
from protpair.formats.sequences import read_sequences
from protpair.models.base import Model
from protpair.models.language_model import LanguageModel
from protpair.models.or_rcnn import OrRcnn
from protpair.models.zm_slstm import ZmSlstm
from protpair.settings.resolve import Choices
from protpair.settings.schema import (
    DataSettings,
    OrRcnnSettings,
    PpiDataSettings,
    SipDataSettings,
    TrainingSettings,
    ZmSlstmSettings,
)
from protpair.training.objective import Objective
from protpair.training.pair_objectives import pair_objective
from protpair.training.partners import training_pairs
from protpair.training.protein_objective import ProteinObjective, used_share


@dataclass(frozen=True)
class Plan:
    model: Model  # before training
    objective: Callable[[Any, pa.Table], Objective]  # for that model and a rank's shard
    training_sequences: list[str]
    baselines: dict[str, Arrays] = field(default_factory=dict)


def _language_model(data: PreparedData, settings: TrainingSettings) -> LanguageModel | None:
    return LanguageModel.recorded(data.manifest) if settings.embedding_components else None


def _plan_or_rcnn(data: PreparedData, settings: OrRcnnSettings) -> Plan:
    pairs, proteins = training_pairs(data, settings), data.sequences()
    if pairs.empty:
        raise ProtpairError(f"split_ratio={settings.split_ratio} leaves no pair to train on")
    trained = np.unique(pairs[["first", "second"]])
    sequences, vectors = [proteins[number] for number in trained], None
    if settings.residue_encoder:
        corpus = read_sequences(settings.corpus).sequences if settings.corpus else sequences
        vectors = residue_vectors(settings.residue_vectors, corpus, settings.seed)
    language_model = _language_model(data, settings)
    model = OrRcnn(settings, data.manifest["target"], vectors, digests(sequences), language_model)
    if language_model:
        model.reduction.fit(data.embeddings()[trained])
    objective = partial(pair_objective, validation=data.pairs("validation"))
    return Plan(model, objective, sequences, fit_pair_baselines(pairs, digests(proteins)))


def _plan_zm_slstm(data: PreparedData, settings: ZmSlstmSettings) -> Plan:
    train, validation = used_share(data.proteins(), settings), data.part("validation")
    features, labels = features_and_labels(train)
    if labels.all() or not labels.any():
        raise ProtpairError(f"split_ratio={settings.split_ratio} leaves one class to train on")
    order, language_model = data.manifest["settings"]["order"], _language_model(data, settings)
    model = ZmSlstm(settings, data.manifest["profiles"], order, language_model, len(train))
    model.fit_inputs(features, labels, embeddings_of(train))
    baselines = fit_baselines((features, labels), features_and_labels(validation), model.order)
    objective = partial(ProteinObjective, validation=validation)
    return Plan(model, objective, train["sequence"].to_pylist(), baselines)


@dataclass(frozen=True)
class Recipe:
    data_schema: type[DataSettings]
    schema: type[TrainingSettings]
    plan: Callable[[PreparedData, Any], Plan]


RECIPES = {
    "ppi": Recipe(PpiDataSettings, OrRcnnSettings, _plan_or_rcnn),
    "sip": Recipe(SipDataSettings, ZmSlstmSettings, _plan_zm_slstm),
}


def resolve_settings(data: PreparedData, choices: Choices) -> TrainingSettings:
    """Data that has embeddings gets the `esm` preset, unless the user names another."""
    recipe = RECIPES[data.task]
    prepared = recipe.data_schema(**data.manifest["settings"])
    if prepared.language_model and choices.read().preset is None:
        choices = replace(choices, preset="esm")
    has_labels = data.manifest.get("target") == "labels"
    settings = choices.resolve(recipe.schema, recipe.data_schema, prepared, has_labels)
    if settings.embedding_components and not prepared.language_model:
        raise InputError(data.folder, "has no embeddings; run `prepare` again with --preset esm")
    return settings


def make_plan(data: PreparedData, settings: TrainingSettings) -> Plan:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        return RECIPES[data.task].plan(data, settings)
