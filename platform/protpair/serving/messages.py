"""What goes over HTTP, and between the front end and the models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field


class ProteinRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sequences: dict[str, str] = Field(min_length=1, description="Each id's amino-acid sequence.")
    threshold: float | None = Field(None, ge=0, le=1, description="Instead of the model's own.")


class PairRequest(ProteinRequest):
    pairs: list[tuple[str, str]] | None = Field(
        None, description="Pairs of ids; without it, all against all."
    )


class ModelName(BaseModel):
    name: str
    version: str = Field(description="The start of the weights' SHA-256.")
    registry: str | None = Field(description="The MLflow version that it was loaded from.")


class PairRow(BaseModel):
    protein1: str
    protein2: str
    score: float = Field(description="0..1; rank by this.")
    listed_score: float | None = Field(description="The confidence if the pair is listed at all.")
    interacts: bool
    seen: int = Field(description="How many of the two sequences were in training.")
    note: str


class ProteinRow(BaseModel):
    protein: str
    score: float = Field(description="The probability of self-interaction.")
    interacts: bool
    note: str


class PairAnswer(BaseModel):
    model: ModelName
    predictions: list[PairRow]


class ProteinAnswer(BaseModel):
    model: ModelName
    predictions: list[ProteinRow]


class ModelCard(ModelName):
    synthetic: bool = Field(description="Whether it was trained on generated data.")
    target: str = Field(description="What it was trained on: scores or labels.")
    threshold: float
    length_range: tuple[int, int]
    trained_on: list[str]
    profiles: str | None
    language_model: str | None
    test: dict[str, Any] = Field(description="Test metrics; for pairs, also `by_seen`.")


class Models(BaseModel):
    ppi: ModelCard | None = None
    sip: ModelCard | None = None
    limits: dict[str, int]


class Parsed(BaseModel):
    sequences: list[tuple[str, str]] = Field(description="Id and sequence, in the file's order.")


class Problem(BaseModel):
    detail: str


@dataclass(frozen=True)
class Query:
    """A checked request: one sequence for each name, and for pairs, places among the names."""

    names: list[str]
    sequences: list[str]
    threshold: float | None
    pairs: np.ndarray | None = None


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
