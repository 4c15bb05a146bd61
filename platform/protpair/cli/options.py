"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Model = Annotated[
    str, Option(metavar="M", help="A bundle or run folder, or models:/NAME@champion in MLflow.")
]
_sequences = Option(help="FASTA, or a table of id and sequence.")
Sequences = Annotated[Path, _sequences]
OptionalSequences = Annotated[Path | None, _sequences]
Aliases = Annotated[
    list[Path] | None, Option(help="STRING's info or aliases file, so that gene names work.")
]
Threshold = Annotated[
    float | None, Option(help="The least score that interacts; by default the model's own.")
]
Preset = Annotated[
    str | None, Option(help="default, paper, or esm for proteins that training has not seen.")
]
Config = Annotated[Path | None, Option(help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
Address = Annotated[
    str | None, Option(help="A Ray cluster to join; without one, a private one is started.")
]
SpreadAddress = Annotated[
    str | None, Option("--address", help="A Ray cluster to spread the work over.")
]
Table = Annotated[
    Path | None, Option(help="A .tsv, .csv or .parquet file; by default standard output.")
]
Workers = Annotated[
    int | None, Option(min=1, help="Training workers; by default one a GPU, or one on all CPUs.")
]
Gpus = Annotated[
    bool, Option("--gpus", help="Ask an autoscaling cluster for GPUs that it has not started.")
]
Parallel = Annotated[
    int | None,
    Option(min=1, help="Trials at a time; by default what CPUs or GPUs and memory allow."),
]
Data = Annotated[Path, Option(help="A folder that `prepare` wrote.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result in --out.")]
Resume = Annotated[bool, Option("--resume", help="Carry on from the last checkpoint in --out.")]

Links = Annotated[Path | None, Option(help="STRING's links, or pairs with scores or 0/1 labels.")]
Organism = Annotated[int | None, Option(help="An NCBI taxon, to download STRING's files for.")]
Version = Annotated[str, Option(help="The version of STRING.")]
Physical = Annotated[bool, Option("--physical", help="STRING's physical links alone.")]
GivenPart = Annotated[Path | None, Option(help="This part's pairs, instead of drawing them.")]

Positives = Annotated[Path | None, Option(help="Sequences that interact with themselves.")]
Negatives = Annotated[Path | None, Option(help="Sequences that do not.")]
Labels = Annotated[Path | None, Option(help="A table with the columns id, label and sequence.")]
Evidence = Annotated[
    list[Path] | None,
    Option(help="PSI-MITAB, BioGRID tab3 or UniProt files that label --sequences; one or more."),
]
Database = Annotated[
    Path | None, Option(help="A protein FASTA file or BLAST database to search for profiles.")
]
Matrices = Annotated[Path | None, Option(help="A folder of PSI-BLAST matrices, named ID.pssm.")]


def choices(preset: str | None, config: Path | None, assignments: list[str] | None) -> Any:
    from protpair.settings.resolve import Choices, parse_assignments

    return Choices(preset, config, parse_assignments(assignments))
