"""The papers' experiments: what each one trains, and how its result is shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from protpair.evaluation.drawing import Picture
from protpair.settings.schema import OrRcnnSettings, ZmSlstmSettings
from protpair.tuning import study_views as views
from protpair.tuning.rivals import CLASSIC, FREE_VECTORS
from protpair.tuning.space import BUILT_IN


@dataclass(frozen=True)
class Arm:
    settings: Mapping[str, Any] = field(default_factory=dict)
    rival: str = ""


@dataclass(frozen=True)
class Study:
    title: str
    arms: Mapping[str, Arm]
    rows: Callable[[views.Results], views.Rows] = views.by_arm
    draw: Callable[[views.Results], Picture] = views.draw_arms
    settings: Mapping[str, Any] = field(default_factory=dict)  # for all arms, unless the user's
    epochs: int = 20  # 0 leaves the preset's
    folds: int = 1
    needs: tuple[str, ...] = ("scores", "labels")
    note: str = ""
    preset: str | None = "default"  # unless the user names one; None follows the data


# As in the paper, and as the forests can: the capped sample, and no unlisted pair.
SAME_PAIRS = {"beyond_cap": False, "unlisted_partners": 0}
# The memory would hide what the encoder can do, and noise slows a short run.
ENCODER_ALONE = SAME_PAIRS | OrRcnnSettings.before_added
_FREE = Arm(rival=FREE_VECTORS)


def _varying(key: str, values: list[Any] | None = None) -> dict[str, Arm]:
    beside = {} if key == "split_ratio" else {"residue_encoder": True}  # which the others shape
    return {
        f"{key}={value}": Arm({key: value} | beside) for value in values or BUILT_IN["ppi"][key]
    }


STUDIES = {
    "sub-classifiers": Study(
        "The sub-classifiers (Fig. 1)",
        {"OR-RCNN": Arm()},
        views.by_sub_classifier,
        views.draw_sub_classifiers,
        needs=("scores",),
    ),
    "residue-vectors": Study(
        "Residue vectors (Table 1)",
        _varying("residue_vectors", ["skipgram", "classes", "onehot"]),
        settings=ENCODER_ALONE | {"train_residue_vectors": False},
    ),
    "hidden": Study("The width d′ (Table 2)", _varying("hidden"), settings=ENCODER_ALONE),
    "repeats": Study("Repeats of the unit (Table 3)", _varying("repeats"), settings=ENCODER_ALONE),
    "equations": Study(
        "Equations for the score (Table 4)",
        {"OR-RCNN": Arm()},
        views.by_equation,
        views.draw_equations,
        needs=("scores",),
    ),
    "ratios": Study("Split ratios (Table 5)", _varying("split_ratio")),
    "shortcut": Study(
        "Concatenation against the residual shortcut (Table 6)",
        _varying("shortcut", ["concatenate", "residual"]) | {FREE_VECTORS: _FREE},
        views.beside_baselines,
        epochs=0,
        folds=5,
    ),
    "baselines": Study(
        "Other methods, on the same pairs (Table 7, Fig. 2)",
        {"OR-RCNN": Arm(), "R-RCNN": Arm({"head": "regression"})}
        | {"OR-RCNN, encoder alone": Arm(OrRcnnSettings.before_added)}
        | {name: Arm(rival=name) for name in CLASSIC}
        | {f"{FREE_VECTORS}, {n} wide": Arm({"protein_width": n}, FREE_VECTORS) for n in (50, 128)},
        views.beside_baselines,
        views.draw_thresholds,
        SAME_PAIRS,
        note="The SVMs approximate their RBF kernel by Nyström's method.",
    ),
    "self-interaction": Study(
        "ZM-SLSTM against the SVM",
        {"ZM-SLSTM": Arm(), "ZM-SLSTM, as in the paper": Arm(ZmSlstmSettings.paper)},
        views.beside_baselines,
        views.draw_rankings,
        epochs=0,
        needs=("proteins",),
    ),
    "folds": Study(
        "Cross-validation",
        {"model": Arm()},
        views.by_fold,
        epochs=0,
        folds=5,
        needs=("scores", "labels", "proteins"),
        preset=None,
    ),
}
