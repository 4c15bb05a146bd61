"""The baselines that take long to fit: the paper's six, and free vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from protpair.evaluation.binary import Metrics
from protpair.evaluation.pairs import as_pair_scores, choose_threshold, pair_metrics
from protpair.features.classic import auto_covariance, ctd
from protpair.formats.prepared import PreparedData
from protpair.settings.schema import OrRcnnSettings
from protpair.training.loop import fit
from protpair.training.partners import training_pairs
from protpair.training.recipes import make_plan
from protpair.training.results import finish

FREE_VECTORS = "free vectors"
DESCRIPTORS: dict[str, Callable[[str], np.ndarray]] = {"AC": auto_covariance, "CTD": ctd}
KERNEL_LANDMARKS = 2000


def _forest(seed: int, threads: int, rows: int) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(40, max_features="sqrt", n_jobs=threads, random_state=seed)


def _boosted_trees(seed: int, threads: int, rows: int) -> Any:
    from xgboost import XGBRegressor

    shape = {"max_depth": 8, "colsample_bytree": 0.15, "max_bin": 64}
    return XGBRegressor(n_estimators=400, learning_rate=0.1, n_jobs=threads, seed=seed, **shape)


def _svm(seed: int, threads: int, rows: int) -> Any:
    """An exact RBF machine would take hours, so the kernel is Nyström's approximation."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import SGDRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    kernel = Nystroem(n_components=min(rows, KERNEL_LANDMARKS), random_state=seed)
    steps = {"eta0": 0.002, "average": True, "max_iter": 20, "tol": None}
    machine = SGDRegressor("epsilon_insensitive", epsilon=0.05, random_state=seed, **steps)
    return make_pipeline(StandardScaler(), kernel, StandardScaler(copy=False), machine)


LEARNERS = {"RF": _forest, "XGBoost": _boosted_trees, "SVM": _svm}
CLASSIC = [f"{learner}-{descriptor}" for learner in LEARNERS for descriptor in DESCRIPTORS]


def _classic(name: str, data: PreparedData, settings: OrRcnnSettings, threads: int) -> Metrics:
    learner, descriptor = name.split("-")
    proteins = np.array(list(map(DESCRIPTORS[descriptor], data.sequences())), np.float32)

    def features(pairs: pd.DataFrame) -> np.ndarray:
        """All pairs in one order, then in the other. A symmetric mix makes weaker forests."""
        ends = pairs[["first", "second"]].to_numpy()
        return proteins[np.vstack([ends, ends[:, ::-1]])].reshape(2 * len(ends), -1)

    train, target = training_pairs(data, settings), data.manifest["target"]
    model = LEARNERS[learner](settings.seed, threads, 2 * len(train))
    model.fit(features(train), np.tile(train["score"], 2))

    def listed(part: str) -> tuple[pd.DataFrame, Any]:
        pairs = data.pairs(part).dropna()
        estimates = model.predict(features(pairs)).reshape(2, -1).mean(axis=0).clip(0, 1)
        return pairs, as_pair_scores(
            estimates, estimates, 2 if target == "labels" else settings.bins
        )

    parts = {part: listed(part) for part in ("validation", "test")}
    known = train[["first", "second"]]
    threshold = choose_threshold(*parts["validation"], target)
    return {
        part: pair_metrics(
            pairs, scores, np.isin(pairs[["first", "second"]], known).sum(axis=1), target, threshold
        )
        for part, (pairs, scores) in parts.items()
    }


def _free_vectors(data: PreparedData, settings: OrRcnnSettings) -> Metrics:
    """OR-RCNN's memory and head, with no encoder."""
    changes = {"memory": True, "memory_dropout": 0, "residue_encoder": False}
    changes |= {"embedding_components": 0}
    plan = make_plan(data, settings.model_copy(update=changes))
    state = fit(plan.objective(plan.model, data.proteins()))
    return finish(plan, state, data)[0].metrics


def rival_metrics(name: str, data: PreparedData, settings: Any, threads: int) -> Metrics:
    """The validation and test metrics of a baseline, fitted on the pairs that `settings` use."""
    if name == FREE_VECTORS:
        return _free_vectors(data, settings)
    return _classic(name, data, settings, threads)
