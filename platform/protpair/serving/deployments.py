"""The deployments that hold the models."""

import asyncio
import logging
import math
from collections.abc import Sequence
from functools import partial

import ray
import torch
from pydantic_core import to_json
from ray import serve
from ray.serve import metrics

from protpair.errors import InputError, ProtpairError
from protpair.models.bundle import Bundle
from protpair.prediction.command import load
from protpair.prediction.pairs import PairPredictor
from protpair.serving.checks import within
from protpair.serving.messages import ModelCard, Query, Reply
from protpair.serving.replica import keep_to_loopback
from protpair.serving.scorers import PairScorer, ProteinScorer, Scorer
from protpair.settings.schema import ServeSettings

BATCH_REQUESTS = 32
BATCH_WORK = 500_000  # residues and pairs; it bounds a batch's memory, and a neighbour's wait
_log = logging.getLogger("ray.serve")


def _work(query: Query) -> int:
    return sum(map(len, query.sequences)) + (0 if query.pairs is None else len(query.pairs))


def new_scorer(bundle: Bundle, registry: str | None, settings: ServeSettings) -> Scorer:
    predictor = load(bundle, database=settings.database if bundle.model.task == "sip" else None)
    if language_model := bundle.model.language_model:
        language_model.load(bundle.model.device.type)
        check = partial(
            within, what="residues to embed", setting="max_embedded_residues", limits=settings
        )
        predictor.embedding_options = {"check": check, "stores": False}  # or callers fill the disk
    if isinstance(predictor, PairPredictor):
        return PairScorer(predictor, registry, settings.cached_proteins)
    return ProteinScorer(predictor, registry)


def answer_each(scorer: Scorer, queries: Sequence[Query]) -> list[Reply]:
    """Answers together. If that fails, each is tried alone, so that only the one at fault fails."""
    try:
        if len(queries) == 1 or sum(map(_work, queries)) <= BATCH_WORK:
            return scorer.answer(queries)
    except Exception as error:
        if len(queries) == 1:
            if isinstance(error, InputError) and error.source == "request":
                return [Reply(422, to_json({"detail": str(error)}))]
            # Only the type is logged: the message could quote a sequence.
            _log.error("A prediction failed with %s", type(error).__name__)
            cause = str(error) if isinstance(error, ProtpairError) else type(error).__name__
            return [Reply(500, to_json({"detail": f"the prediction failed: {cause}"}))]
    return [reply for query in queries for reply in answer_each(scorer, [query])]


class ModelServer:
    """Gets the bundle itself, not its address, so all replicas of a deployment are one version."""

    def __init__(self, bundle: Bundle, registry: str | None, settings: ServeSettings) -> None:
        keep_to_loopback()
        reserved = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        self.threads = settings.threads or math.ceil(reserved)
        self.scorer = new_scorer(bundle, registry, settings)
        tags = {"model": bundle.model.name, "model_version": bundle.version}
        self._counters = {
            name: metrics.Counter(f"protpair_{name}", meaning, tuple(tags))
            for name, meaning in {
                "predictions": "Rows predicted.",
                "cache_hits": "Proteins whose vector was in the cache.",
                "cache_misses": "Proteins that had to be encoded.",
            }.items()
        }
        for counter in self._counters.values():
            counter.set_default_tags(dict(tags))  # a copy, because Serve adds to it
        self.scorer.warm_up()

    async def card(self) -> ModelCard:
        return self.scorer.card()

    async def __call__(self, query: Query) -> Reply:
        return await self._batched(query)

    # No waiting: a batch is whatever arrived while the last one was worked on.
    @serve.batch(max_batch_size=BATCH_REQUESTS, batch_wait_timeout_s=0)
    async def _batched(self, queries: list[Query]) -> list[Reply]:
        replies = await asyncio.to_thread(self._answer, queries)  # so that health checks go on
        for name, count in self.scorer.take_counts().items():
            self._counters[name].inc(count)
        return replies

    def _answer(self, queries: list[Query]) -> list[Reply]:
        torch.set_num_threads(self.threads)
        return answer_each(self.scorer, queries)
