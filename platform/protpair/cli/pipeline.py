"""The options of pipelines/train.py."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from protpair.cli import options
from protpair.cli.demo import demo
from protpair.cli.runner import new_app
from protpair.cli.train import print_results

app = new_app()


def _anchored(value: Any) -> Any:
    if isinstance(value, list):
        return [_anchored(item) for item in value]
    return value.absolute() if isinstance(value, Path) else value


@app.command()
def pipeline(
    out: Annotated[Path | None, Option(help="The folder for data/ and run/.")] = None,
    links: options.Links = None,
    sequences: options.OptionalSequences = None,
    organism: options.Organism = None,
    version: options.Version = "12.0",
    physical: options.Physical = False,
    validation: options.GivenPart = None,
    test: options.GivenPart = None,
    aliases: options.Aliases = None,
    workers: options.Workers = None,
    preset: options.Preset = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    address: options.Address = None,
) -> None:
    """Prepare, train, evaluate and register. With no input, run the synthetic demo."""
    from protpair.errors import ProtpairError
    from protpair.workflows.pipeline import leave_uploaded_folder, run_pipeline

    inputs = {"links": links, "sequences": sequences, "organism": organism, "aliases": aliases}
    inputs |= {"validation": validation, "test": test}
    given = {name: _anchored(value) for name, value in inputs.items() if value}
    choices = options.choices(preset, _anchored(config), assignments)
    leave_uploaded_folder()
    if not given:
        if preset or config or assignments:
            raise ProtpairError("settings need input files; the demo has its own")
        return demo(out or Path("protpair-demo"), workers, address)
    given |= {"version": version, "physical": physical}
    out = out or Path("runs/ppi")
    return print_results(
        run_pipeline("ppi", given, out, choices, workers, resume, overwrite, address)
    )
