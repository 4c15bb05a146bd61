"""`train`: prepared data in, a run's folder and a registered model out."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protpair import cluster
from protpair.errors import InputError, ProtpairError
from protpair.evaluation.binary import Metrics
from protpair.evaluation.held_out import held_out
from protpair.evaluation.report import write_results
from protpair.formats.catalogue import digests
from protpair.formats.prepared import PreparedData
from protpair.models.bundle import Bundle
from protpair.prediction.command import load
from protpair.progress import log
from protpair.settings.resolve import Choices, to_yaml
from protpair.settings.schema import TrainingSettings
from protpair.storage import (
    PathLike,
    absolute,
    read_versioned,
    require_free,
    write_json,
    write_text,
)
from protpair.tracking import Tracker
from protpair.training.distributed import place_workers, train_on_cluster
from protpair.training.loop import Checkpoint
from protpair.training.recipes import RECIPES, Plan, make_plan, resolve_settings

FORMAT_VERSION = 1
RECORD = "run.json"


@dataclass(frozen=True)
class Run:
    """A finished run. It can be passed wherever a model can."""

    folder: Path
    metrics: Metrics
    registered: str | None  # its address in MLflow's registry

    def __fspath__(self) -> str:
        return str(self.folder / "model")


def train(
    data: PathLike,
    out: PathLike,
    *,
    workers: int | None = None,
    gpus: bool = False,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    address: str | None = None,
) -> Run:
    """Trains the model that `data` is for, and registers it in MLflow under `name`."""
    prepared, out, choices = PreparedData(data), absolute(out), Choices(preset, config, settings)
    if workers is not None and workers < 1:
        raise ProtpairError("workers must be at least 1")
    if name is not None and not re.fullmatch(r"\w[\w.-]*", name):
        raise ProtpairError("a model's name may have letters, digits, '_', '.' and '-'")
    is_resumed = resume and (out / RECORD).exists()
    if is_resumed:
        record = read_versioned(out, RECORD, "a run", FORMAT_VERSION)
        chosen = _settings_to_resume(out, record, prepared, choices)
        if record["finished"]:
            log.info("%s is already finished", out)
            return _finished(out, record)
    else:
        chosen = resolve_settings(prepared, choices)
        require_free(out, RECORD, overwrite, advice=", --resume,")
        record = {
            "format_version": FORMAT_VERSION,
            "fingerprint": prepared.manifest["fingerprint"],
            "settings": chosen.model_dump(mode="json"),
            "name": f"protpair-{prepared.task}{'-synthetic' * prepared.manifest['synthetic']}",
            "finished": False,
        }
    record["name"] = name or record["name"]
    plan = make_plan(prepared, chosen)
    if not is_resumed:  # an overwritten run keeps its model until the new one is ready
        shutil.rmtree(out / "checkpoints", ignore_errors=True)
        write_json(out / RECORD, record)

    tracker = Tracker(record.get("mlflow_run"))
    made_with = {f"data.{key}": value for key, value in prepared.manifest["settings"].items()}
    made_with["data.fingerprint"] = record["fingerprint"]
    tags = {"model": plan.model.name, "synthetic": str(prepared.manifest["synthetic"]).lower()}
    tracker.start(out.name, record["settings"] | made_with, tags)
    record["mlflow_run"] = tracker.run_id
    write_json(out / RECORD, record)

    def on_epoch(epoch: Metrics) -> None:
        log.info("Epoch %d/%d: %s", epoch["epoch"], chosen.epochs, _describe(epoch))
        curves = {key: value for key, value in epoch.items() if key != "epoch"}
        tracker.log(curves, epoch["epoch"], send="validation_error" in epoch)

    try:
        with cluster.connect(address):
            placement = place_workers(workers, gpus)
            state = train_on_cluster(plan, prepared, out / "checkpoints", placement, on_epoch)
        bundle = finish(plan, state, prepared)
        bundle.save(out / "model")
        write_text(out / "config.yaml", to_yaml(chosen))
        files = [out / "config.yaml", *write_results(out, bundle, bundle.metrics, state.history)]
    except BaseException as error:
        tracker.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    tracker.log(bundle.metrics)
    record |= {
        "finished": True,
        "registered": tracker.register(record["name"], out / "model", files),
    }
    write_json(out / RECORD, record)
    shutil.rmtree(out / "checkpoints")
    log.info("Saved epoch %d in %s", state.best["epoch"], out / "model")
    if record["registered"]:
        log.info("Registered it as %s", record["registered"])
    return _finished(out, record)


def finish(plan: Plan, state: Checkpoint, data: PreparedData) -> Bundle:
    """The best epoch as a bundle, with its threshold from the validation part, then its metrics."""
    plan.model.load_state_dict(state.best_weights)
    limits = data.manifest["settings"]["min_length"], data.manifest["settings"]["max_length"]
    manifest = {key: value for key, value in data.manifest.items() if key != "files"}
    bundle = Bundle(
        plan.model.eval(),
        digests(plan.training_sequences),
        0.5,
        limits,
        manifest,
        {},
        plan.baselines,
    )
    predictor = load(bundle)
    validation = held_out(predictor, data, "validation")
    bundle.threshold = validation.best_threshold()
    bundle.metrics = {
        "validation": validation.metrics(bundle.threshold),
        "test": held_out(predictor, data, "test").metrics(bundle.threshold),
    }
    return bundle


def _settings_to_resume(
    out: Path, record: dict[str, Any], data: PreparedData, choices: Choices
) -> TrainingSettings:
    if record["fingerprint"] != data.manifest["fingerprint"]:
        raise InputError(out, "was started on other data, so it cannot be resumed on this")
    stored = RECIPES[data.task].schema(**record["settings"])
    for key, value in resolve_settings(data, choices) if any(vars(choices).values()) else ():
        if value != getattr(stored, key):
            cause = f"was started with {key}={getattr(stored, key)}; resume it with no settings"
            raise InputError(out, cause)
    return stored


def _finished(out: Path, record: dict[str, Any]) -> Run:
    return Run(out, json.loads((out / "metrics.json").read_text()), record["registered"])


def _describe(epoch: Metrics) -> str:
    shown = {
        "validation_mae": "MAE",
        "validation_auroc": "AUROC",
        "validation_average_precision": "average precision",
    }
    figures = [f"{title} {epoch[key]:.4f}" for key, title in shown.items() if epoch.get(key)]
    validation = f"; validation {', '.join(figures)}" * bool(figures)
    return f"loss {epoch['loss']:.4f}{validation} ({epoch['seconds']:.1f} s)"
