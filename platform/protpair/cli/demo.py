import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import protpair
from protpair.cli import options
from protpair.cli.train import print_results


def demo(
    out: Annotated[Path, Option(help="The folder to work in.")] = Path("protpair-demo"),
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Run the whole flow on a generated, synthetic example."""
    for task, run in protpair.demo(out, workers=workers, address=address).items():
        print(f"\n{run.metrics['model'].upper()} on SYNTHETIC data")
        print_results(run)
        print("\n" + "".join((out / f"{task}-scores.tsv").read_text().splitlines(True)[:4]))
    program = Path(sys.executable).with_name("protpair")
    command: list[object] = [program] if program.exists() else [sys.executable, "-m", "protpair"]
    command += [
        "serve",
        "--ppi",
        out.absolute() / "ppi/model",
        "--sip",
        out.absolute() / "sip/model",
    ]
    request = f"@{out.absolute() / 'input/request.json'}"
    print("To serve both models, with a web page at http://127.0.0.1:8000, and then to ask them:")
    print(shlex.join(map(str, command)))
    print(shlex.join(["curl", "http://127.0.0.1:8000/v1/ppi", "--data", request]))
