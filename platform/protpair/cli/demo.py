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
    words = [Path(sys.executable).with_name("protpair"), "predict", "--model", out / "ppi/model"]
    words += ["--sequences", out / "input/proteins.fasta", "--pairs", out / "input/pairs.tsv"]
    print(f"To score pairs:\n  {shlex.join(map(str, words))}")
