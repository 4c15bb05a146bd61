"""Builds the Serve application. serve/config.yaml names `build` as its import path."""

from collections.abc import Mapping
from typing import Any

import ray
from ray import serve

from protpair import cluster, tracking
from protpair.errors import InputError, ProtpairError
from protpair.features.alphabet import STANDARD
from protpair.formats.sequences import read_sequences
from protpair.models.bundle import Bundle
from protpair.prediction.command import load
from protpair.prediction.proteins import ProteinPredictor
from protpair.serving.access import Access
from protpair.serving.api import RETRY_SECONDS, Api
from protpair.serving.deployments import BATCH_REQUESTS, ModelServer
from protpair.settings.resolve import Choices
from protpair.settings.schema import ServeSettings

Models = dict[str, tuple[Bundle, str | None]]
# Old replicas serve until their replacements are ready, so an update fails no request.
COMMON: dict[str, Any] = {"max_surge_percent": 100, "logging_config": {"enable_access_log": False}}
API_REQUESTS = 1000


def load_models(settings: ServeSettings) -> Models:
    """Each task's bundle and registry version. An alias is resolved now, once for all replicas."""
    models: Models = {}
    for task, source in {"ppi": settings.ppi, "sip": settings.sip}.items():
        if not source:
            continue
        registry = tracking.pinned(source) if tracking.is_address(source) else None
        predictor = load(registry or source, use_gpu=False)
        if predictor.bundle.model.task != task:
            raise InputError(source, f"is a {predictor.bundle.model.task} model, not a {task} one")
        if isinstance(predictor, ProteinPredictor):  # fail now for want of a program or database
            searching = ProteinPredictor(predictor.bundle, settings.database or None)
            searching.profile_source(read_sequences({"probe": STANDARD}))
        if language_model := predictor.bundle.model.language_model:
            language_model.folder()
        models[task] = predictor.bundle, registry
    if not models:
        raise ProtpairError("give a model: --ppi, --sip or both")
    return models


def deployment_options(settings: ServeSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    """For the front end, and for a model."""
    scaling = {
        "min_replicas": settings.min_replicas,
        "max_replicas": max(settings.min_replicas, settings.max_replicas),
        "upscale_delay_s": settings.upscale_seconds,
        "downscale_delay_s": settings.downscale_seconds,
        "look_back_period_s": 2 * settings.upscale_seconds,
        "metrics_interval_s": settings.upscale_seconds / 2,
    }
    front = COMMON | {
        "ray_actor_options": {"num_cpus": 0},
        "autoscaling_config": scaling | {"target_ongoing_requests": API_REQUESTS // 10},
        "max_ongoing_requests": API_REQUESTS,
        "max_queued_requests": API_REQUESTS,
        "backpressure_config": {"retry_after_s": RETRY_SECONDS},
    }
    model = COMMON | {
        "ray_actor_options": {"num_cpus": settings.replica_cpus},
        "autoscaling_config": scaling | {"target_ongoing_requests": settings.target_requests},
        "max_ongoing_requests": BATCH_REQUESTS,  # also the most that a batch can hold
        "max_queued_requests": settings.max_queued_requests,
        "health_check_period_s": 2,
        "graceful_shutdown_timeout_s": 600,  # a search for profiles can take minutes
    }
    return front, model


def application(models: Models, settings: ServeSettings) -> Any:
    front, options = deployment_options(settings)
    gpus = settings.replica_gpus
    if gpus is None:
        gpus = 0.25 if ray.is_initialized() and cluster.gpu_count() else 0
    handles = {}
    for task, (bundle, registry) in models.items():
        wants_gpu = task == "ppi" or bundle.model.language_model is not None
        resources = options["ray_actor_options"] | {"num_gpus": gpus * wants_gpu}
        deployment = serve.deployment(
            ModelServer, name=task, **options | {"ray_actor_options": resources}
        )
        handles[task] = deployment.bind(bundle, registry, settings)
    is_searched = "sip" in models and models["sip"][0].data["profiles"]["kind"] != "blosum"
    access = Access.from_environment(settings.behind_gateway)
    return serve.deployment(Api, name="api", **front).bind(handles, settings, access, is_searched)


def build(args: Mapping[str, Any]) -> Any:
    """`args` are the settings of `serve`."""
    settings = Choices(overrides=args).resolve(ServeSettings)
    return application(load_models(settings), settings)
