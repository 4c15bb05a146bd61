"""Every setting, with the `default` preset's values. docs/settings.md says what each means."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def _ratio_to_share(value: Any) -> Any:
    if isinstance(value, str) and ":" in value:
        used, unused = map(float, value.split(":"))
        return used / (used + unused) if used > 0 and unused >= 0 else 0
    return value


Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Bins = Annotated[int, Field(ge=2, le=100)]
Width = Annotated[int, Field(ge=1, le=4096)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    command: ClassVar[str]
    paper: ClassVar[dict[str, Any]] = {}
    esm: ClassVar[dict[str, Any]] = {}
    # For 0/1 labels: under any preset, and over `esm`.
    for_labels: ClassVar[dict[str, Any]] = {}
    esm_for_labels: ClassVar[dict[str, Any]] = {}
    # For each setting that an earlier format lacks, the value that does what was done then.
    before_added: ClassVar[dict[str, Any]] = {}

    @classmethod
    def stored(cls, values: dict[str, Any]) -> Self:
        """The settings that a bundle or a run of any release holds."""
        return cls(**cls.before_added | values)


class DataSettings(Settings):
    command = "prepare"

    seed: Seed = 0
    min_length: PositiveInt = 50
    max_length: PositiveInt = 2000
    validation_share: Share = 0.1
    test_share: Share = 0.1
    cluster_identity: Annotated[float, Field(ge=0, le=1)] = 0.3
    language_model: str = ""

    @model_validator(mode="after")
    def _leave_something_to_train_on(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("min_length is above max_length")
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self


class PpiDataSettings(DataSettings):
    split: Literal["random", "unseen", "cluster"] = "random"
    bins: Bins = 20
    bin_cap: PositiveInt = 5400
    unlisted_pairs: PositiveInt = 100_000

    esm = {"language_model": "facebook/esm2_t6_8M_UR50D", "split": "unseen"}


class SipDataSettings(DataSettings):
    max_length: PositiveInt = 5000
    validation_share: Share = 0.3
    test_share: Share = 0.3
    split: Literal["grouped", "random", "cluster"] = "grouped"
    search: Literal["mmseqs", "psiblast"] = "mmseqs"
    iterations: Annotated[int, Field(ge=0, le=10)] = 0
    evalue: PositiveFloat = 0.001
    sensitivity: Annotated[float, Field(ge=1, le=7.5)] = 4.0
    order: Annotated[int, Field(ge=1, le=100)] = 30

    paper = {"split": "random", "search": "psiblast"}
    esm = {"language_model": "facebook/esm2_t12_35M_UR50D"}


class TrainingSettings(Settings):
    command = "train"

    seed: Seed = 0
    epochs: PositiveInt = 40
    batch_size: Annotated[int, Field(ge=2)] = 64
    optimizer: Literal["muon", "adamw", "amsgrad", "nadam"] = "muon"
    learning_rate: PositiveFloat = 0.005
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    weight_decay: NonNegativeFloat = 0.01
    gradient_clip: NonNegativeFloat = 1.0
    validate_every: PositiveInt = 5
    patience: NonNegativeInt = 4
    split_ratio: Annotated[float, BeforeValidator(_ratio_to_share), Field(gt=0, le=1)] = 1.0
    embedding_components: Annotated[int, Field(ge=0, le=4096)] = 0


class OrRcnnSettings(TrainingSettings):
    residue_encoder: bool = True
    embedding_noise: NonNegativeFloat = 0.5
    residue_vectors: Literal["skipgram", "classes", "onehot", "joined"] = "joined"
    corpus: str = ""
    train_residue_vectors: bool = True
    hidden: Width = 50
    repeats: Annotated[int, Field(ge=1, le=8)] = 5
    shortcut: Literal["concatenate", "residual"] = "concatenate"
    pad_to: Annotated[int, Field(ge=0, le=100_000)] = 0
    normalise: bool = True
    protein_width: Annotated[int, Field(ge=0, le=4096)] = 128
    memory: bool = True
    memory_dropout: Rate = 0.3
    shift: NonNegativeFloat = 0.5
    noise: NonNegativeFloat = 0.5
    head: Literal["shared", "separate", "regression"] = "shared"
    head_widths: Annotated[tuple[Width, ...], Field(min_length=1)] = (200, 56)
    dropout: Rate = 0.05
    bins: Bins = 20
    equation: Literal["middle", "lower", "upper"] = "middle"
    batches: Literal["proteins", "pairs"] = "proteins"
    beyond_cap: bool = True
    unlisted_partners: Annotated[int, Field(ge=0, le=10_000)] = 24
    unlisted_weight: PositiveFloat = 0.15
    criterion: Literal["mae", "mse", "average_precision"] = "mae"

    before_added = {
        "memory": False,
        "shift": 0,
        "noise": 0,
        "residue_encoder": True,
        "embedding_components": 0,
    }
    esm = {"residue_encoder": False, "embedding_components": 256, "weight_decay": 0.1}
    # A label says so little that remembering proteins only overfits.
    for_labels = {
        "hidden": 25,  # still improving at the end, where the falling rate has steadied it
        "memory": False,
        "noise": 1,
        "shift": 0.7,
        "dropout": 0.2,
        "criterion": "mse",  # MAE rewards overconfidence, and average precision peaks too early
    }
    # What carries over to new proteins is mostly likeness, which a wide, plain product keeps best.
    esm_for_labels = {
        "epochs": 10,
        "validate_every": 1,
        "patience": 0,
        "batch_size": 128,
        "learning_rate": 0.01,
        "weight_decay": 1,
        "embedding_components": 512,
        "embedding_noise": 0.2,
        "protein_width": 512,
        "head_widths": (32,),
        "noise": 1.5,
        "dropout": 0.4,
        "shift": 0,
    }
    paper = before_added | {
        "epochs": 100,
        "batch_size": 768,
        "optimizer": "amsgrad",
        "learning_rate": 0.001,
        "schedule": "constant",
        "weight_decay": 0,
        "gradient_clip": 0,
        "validate_every": 1,
        "patience": 0,
        "hidden": 50,
        "residue_vectors": "skipgram",
        "train_residue_vectors": False,
        "pad_to": 2000,
        "normalise": False,
        "protein_width": 0,
        "head": "separate",
        "head_widths": (100, 28),
        "dropout": 0,
        "batches": "pairs",
        "beyond_cap": False,
        "unlisted_partners": 0,
    }

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        shortest = 4 * 3**self.repeats - 1  # each unit turns 3n + 2 positions into n
        if 0 < self.pad_to < shortest:
            raise ValueError(f"{self.repeats} repeats need pad_to of at least {shortest}, or 0")
        if not (self.residue_encoder or self.embedding_components):
            raise ValueError(
                "with embedding_components=0, only residue_encoder=true reads a sequence"
            )
        if self.batches == "pairs" and self.unlisted_partners:
            raise ValueError("batches=pairs trains on listed pairs alone: set unlisted_partners=0")
        return self


class ZmSlstmSettings(TrainingSettings):
    epochs: PositiveInt = 200
    batch_size: Annotated[int, Field(ge=2)] = 128
    optimizer: Literal["muon", "adamw", "amsgrad", "nadam"] = "nadam"
    learning_rate: PositiveFloat = 0.002
    schedule: Literal["one_cycle", "constant"] = "constant"
    weight_decay: NonNegativeFloat = 1.0
    validate_every: PositiveInt = 1
    patience: NonNegativeInt = 10
    features: Literal["all", "moments"] = "all"
    components: PositiveInt = 4
    kernel_components: Annotated[int, Field(ge=0, le=3000)] = 0
    hidden: Width = 16
    layers: Annotated[int, Field(ge=1, le=16)] = 3
    steps: Annotated[int, Field(ge=1, le=1000)] = 1
    members: Annotated[int, Field(ge=1, le=256)] = 16
    dropout: Rate = 0.2
    input_dropout: Rate = 0.3
    balance_classes: bool = False

    before_added = {"embedding_components": 0, "kernel_components": 0}
    esm = {"embedding_components": 512, "kernel_components": 512}
    paper = before_added | {
        "batch_size": 32,
        "weight_decay": 0,
        "gradient_clip": 0,
        "features": "moments",
        "components": 150,
        "members": 1,
        "dropout": 0.5,
        "input_dropout": 0,
    }


class ServeSettings(Settings):
    command = "serve"

    ppi: str = ""
    sip: str = ""
    database: str = ""
    behind_gateway: bool = False
    revision: str = ""  # does nothing: changing it makes `serve deploy` load the models again

    max_body_bytes: PositiveInt = 16_000_000
    max_sequences: PositiveInt = 10_000
    max_searched_sequences: PositiveInt = 100
    max_residues: PositiveInt = 5_000_000
    max_embedded_residues: PositiveInt = 500_000
    max_pairs: PositiveInt = 200_000
    max_queued_requests: PositiveInt = 256
    cached_proteins: NonNegativeInt = 100_000

    min_replicas: PositiveInt = 1
    max_replicas: PositiveInt = 8
    target_requests: PositiveFloat = 16
    upscale_seconds: PositiveFloat = 10
    downscale_seconds: PositiveFloat = 300
    replica_cpus: NonNegativeFloat = 0.5
    replica_gpus: NonNegativeFloat | None = None
    threads: NonNegativeInt = 0

    @property
    def limits(self) -> dict[str, int]:
        names = (
            "body_bytes",
            "sequences",
            "searched_sequences",
            "residues",
            "embedded_residues",
            "pairs",
        )
        return {f"max_{name}": getattr(self, f"max_{name}") for name in names}
